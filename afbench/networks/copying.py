"""Copying a network that has run."""

from copy import deepcopy

from torch import Tensor, nn


def copied[Module: nn.Module](network: Module) -> Module:
    """A module may keep a result of its last pass, as weight norm does, which `deepcopy` alone refuses."""
    kept = [value for module in network.modules() for value in vars(module).values() if isinstance(value, Tensor)]
    copy = deepcopy(network, {id(tensor): tensor.detach().clone() for tensor in kept if not tensor.is_leaf})
    for module in copy.modules():
        if isinstance(module, nn.RNNBase):
            module.flatten_parameters()  # cuDNN warns at each pass unless they share one block of memory
    return copy
