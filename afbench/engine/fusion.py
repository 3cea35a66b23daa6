"""Compilation, applied from outside a plain model."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from afbench.activations import Activation, sites
from afbench.activations.factory import call

# With `fullgraph`, a break or one recompilation too many is an error, never a silent return to eager.
_OPTIONS: dict[str, Any] = {"fullgraph": True}


def forget() -> None:
    """Start a cell afresh. What was compiled before stays in the cache on disk."""
    torch.compiler.reset()


def compile_network(model: nn.Module) -> Callable[..., Any]:
    return torch.compile(model, dynamic=False, **_OPTIONS)


def fuse_activations(model: nn.Module) -> None:
    """Give every site one fused kernel each way. Flattened, all sites of all networks share them."""
    compiled = torch.compile(call, dynamic=True, recompile_limit=64, **_OPTIONS)

    def fused(function: Activation, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return function(x)
        if not function.elementwise:
            return compiled(function, x)
        order = sorted(range(x.ndim), key=x.stride, reverse=True)  # the order in memory, so that nothing is copied
        stored = x.permute(order)
        return compiled(function, stored.flatten()).view(stored.shape).permute([order.index(d) for d in range(x.ndim)])

    for site in sites(model).values():
        site.call = fused
