"""Compilation, applied from outside a plain model.

All of it uses `fullgraph`, under which a break or one recompilation too many is an error, not a silent return to eager.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from afbench.activations import Activation, sites
from afbench.activations.factory import call


def forget() -> None:
    """Start a cell afresh. What was compiled before stays in the cache on disk."""
    torch.compiler.reset()
    torch.compiler.config.recompile_limit = 64  # a function that is not elementwise may need a kernel per shape


def compile_network(model: nn.Module) -> Callable[..., Any]:
    return torch.compile(model, fullgraph=True, dynamic=False)


def _recomputed(function: Activation, x: Tensor) -> Tensor:
    """Keep only the input for the backward pass. Inductor would store masks, which is slow on a CPU."""
    return checkpoint(function, x, use_reentrant=False) if x.device.type == "cpu" else function(x)


def fuse_activations(model: nn.Module, alone: bool) -> None:
    """Prepare every site for compilation. With `alone`, it is also fused where the network around it runs eagerly.

    It then has one kernel each way, which all sites of all networks share, because its input is flattened.
    """
    compiled = torch.compile(_recomputed, fullgraph=True, dynamic=True) if alone else call

    def fused(function: Activation, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return _recomputed(function, x)
        if not (alone and (function.elementwise or function.orderless)):
            return compiled(function, x)
        order = [0, *sorted(range(1, x.ndim), key=x.stride, reverse=True)]  # as in memory, so that nothing is copied
        stored = x.permute(order)
        flat = stored.flatten(0 if function.elementwise else 1)
        return compiled(function, flat).view(stored.shape).permute([order.index(d) for d in range(x.ndim)])

    for site in sites(model).values():
        site.call = fused
