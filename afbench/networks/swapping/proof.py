"""Showing, before any training, that a network computes the activation under test and no other in its place."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from afbench.activations import Site, sites
from afbench.activations.foreign import Foreign, Traits
from afbench.activations.modern import Identity
from afbench.errors import InputError, cause
from afbench.networks.copying import copied
from afbench.networks.swapping.planning import Placement, SwapPlan
from afbench.networks.swapping.recognising import values_at
from afbench.networks.swapping.replacing import carry_out
from afbench.networks.swapping.watching import node_of, nodes_behind, tensors_in
from afbench.randomness import seeded

Inputs = tuple[Any, ...]
MODES = {"training": True, "evaluation": False}
# torch's own operators. An activation among the first that is computed after the swap must have been left on purpose.
_ACTIVATIONS = {"relu", "leaky_relu", "prelu_kernel", "elu", "celu", "gelu", "silu", "mish", "hardswish", "softplus"}
_ACTIVATIONS |= {"hardtanh", "addmm_activation"}
_OTHERS = {"sigmoid", "hardsigmoid", "tanh", "glu", "erf", "exp", "sin", "cos", "abs", "clamp", "clamp_min", "maximum"}
_OTHERS |= {"where"}
_FAMILIES = {"softmax": "softmax", "attention": "softmax", "max_pool": "max-pool", "rnn": "recurrent layer"}


def make_sensitive(network: nn.Module) -> None:
    """Many networks start with branches or heads at zero, behind which a wrong activation would not show."""
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.is_floating_point():
                parameter.requires_grad_()
                if parameter.numel() and parameter.abs().max() < 1e-3:
                    parameter.normal_(std=0.1)
    for module in network.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.momentum = 1.0  # one training pass then gives evaluation its statistics


def prove_swap(plan: SwapPlan, network: nn.Module, inputs: Inputs) -> tuple[SwapPlan, Counter[str]]:
    """The plan as it passed, and the nonlinear operators that are left."""
    for module in network.modules():
        if isinstance(module, nn.modules.dropout._DropoutNd):
            module.p = 0.0  # its mask would follow the tensors' layout, which a site may change
    expected = {mode: _run(copied(network), inputs, training) for mode, training in MODES.items()}
    problem = _difference(plan, network, inputs, expected)
    if problem and any(placement.in_place for placement in plan.placements):
        plan = replace(plan, writes_back=True)  # it costs two copies, so it is only done where the network needs it
        problem = _difference(plan, network, inputs, expected)
    if problem:
        raise InputError(f"with its own activations put back into the sites, {problem}, so it cannot be swapped safely")
    emptied = copied(network)
    carry_out(plan, emptied, lambda placement: Site(Identity(), placement.channels))
    left = prove_sites(emptied, inputs)
    with _Census() as allowed:
        for original in plan.left:
            values_at(original, torch.zeros(1))
    for name in _ACTIVATIONS:
        if left[name] > allowed.counts[name] + sum(isinstance(original, nn.PReLU) for original in plan.left):
            raise InputError(
                f"it computes {name} out of reach, such as in an extension or a fused kernel. That would stay in every "
                "trial. Use a module or a plain call there"
            )
    _prove_evaluation_uses_sites(plan, emptied, inputs)
    return plan, left


def _difference(plan: SwapPlan, network: nn.Module, inputs: Inputs, expected: dict[str, list[Tensor]]) -> str:
    def put_back(placement: Placement) -> Site:
        return Site(Foreign(deepcopy(placement.original), Traits(in_place=True)), None)

    for mode, training in MODES.items():
        swapped = copied(network)
        carry_out(plan, swapped, put_back)
        try:
            found = _run(swapped, inputs, training)
        except Exception as error:
            return f"it fails in {mode} with {cause(error)}"
        for ours, theirs in zip(found, expected[mode], strict=True):
            slack = 1e-3 * float(theirs.detach().nan_to_num().abs().max())
            if not torch.allclose(ours, theirs, rtol=0, atol=slack, equal_nan=True):
                return f"it gives other outputs in {mode}"
    return ""


def _run(network: nn.Module, inputs: Inputs, training: bool) -> list[Tensor]:
    """As the engine does, with no hook or mode that would turn a fast path off."""
    network.train(training)
    with seeded(0), torch.set_grad_enabled(training):
        return tensors_in(network(*deepcopy(inputs)))


def prove_sites(network: nn.Module, inputs: Inputs) -> Counter[str]:
    """Every site runs in training and affects the output. Returns the nonlinear operators that run outside them."""
    nodes: dict[str, Any] = {}

    def marking(name: str) -> Callable[[Any, Tensor], Tensor]:
        def call(function: Any, x: Tensor) -> Tensor:
            y = x.repeat_interleave(2, 1)[:, : int(x.shape[1] * function.ratio)] if function.ratio != 1 else x.clone()
            nodes[name] = node_of(y)
            return y

        return call

    for name, site in sites(network).items():
        site.call = marking(name)
    with _Census() as training:
        affecting = nodes_behind(_run(network, inputs, training=True))
    for name in sites(network):
        if name not in nodes:
            raise InputError(f"its site {name} never runs in training")
        if nodes[name] is not None and nodes[name] not in affecting:
            raise InputError(f"its site {name} does not affect the output")
    with _Census() as evaluation:
        _run(network, inputs, training=False)
    return training.counts | evaluation.counts


def _prove_evaluation_uses_sites(plan: SwapPlan, network: nn.Module, inputs: Inputs) -> None:
    ran: list[Any] = []
    for site in sites(network).values():
        site.call = lambda function, x: ran.append(function) or x  # type: ignore[func-returns-value]
    _run(network, inputs, training=False)
    expected = sum(site is not None for rota in plan.rotas.values() for site in rota.in_evaluation)
    if len(ran) != expected:
        raise InputError(f"evaluation runs {len(ran)} of its {expected} sites, so it would score another activation")


class _Census(TorchDispatchMode):
    """Counts nonlinear operators below Python, where nothing can hide."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __enter__(self) -> _Census:
        return super().__enter__()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__.strip("_")
        if name in _ACTIVATIONS or name in _OTHERS:
            self.counts[name] += 1
        self.counts.update({family for word, family in _FAMILIES.items() if word in name})
        return func(*args, **kwargs or {})
