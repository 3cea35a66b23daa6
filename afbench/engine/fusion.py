"""Compilation, applied from outside a plain model.

All of it uses `fullgraph`, under which a break or one recompilation too many is an error, not a silent return to eager.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
lazy from torch._dynamo import maybe_mark_dynamic  # it takes a second to import

from afbench.activations import Activation, sites
from afbench.activations.factory import recomputed

_OPTIONS: dict[str, Any] = {
    "cpp.use_decompose_tanh": True,  # from exp, which a CPU computes faster
    "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds
    "joint_graph_constant_folding": False,  # folding away a product with 1, as ELU has, breaks recomputation
}


def forget() -> None:
    """Start a cell afresh. What was compiled before stays in the cache on disk."""
    torch.compiler.reset()
    torch.compiler.config.recompile_limit = 64  # constants that differ between sites need a kernel each


def compile_network(model: nn.Module, in_cpu_bf16: bool) -> Callable[..., Any]:
    options = _OPTIONS | ({"cpp.simdlen": 256} if in_cpu_bf16 and _is_narrow(model) else {})
    return torch.compile(model, fullgraph=True, dynamic=False, options=options)


def _is_narrow(model: nn.Module) -> bool:
    """Whether many of its layers have too few channels to fill a 512-bit vector of bf16, as ResNet-20's do."""
    channels = [module.num_features for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    return 4 * sum(count < 32 for count in channels) > len(channels)


def _compiled_call(function: Activation, x: Tensor) -> Tensor:
    """Inductor would store masks for the backward pass, which is slow on a CPU."""
    return recomputed(function, x) if x.is_cpu else function(x)


def fuse_activations(model: nn.Module, alone: bool) -> None:
    """Prepare every site for compilation. With `alone`, it is also fused where the network around it runs eagerly.

    It then has one kernel each way, which all sites of all networks share, because its input is flattened.
    """
    compiled = torch.compile(_compiled_call, fullgraph=True, dynamic=False, options=_OPTIONS)

    def any_size(function: Activation, x: Tensor) -> Tensor:
        # `dynamic=True` would make the function's constants variables too.
        maybe_mark_dynamic(x, list(range(x.ndim)))
        return compiled(function, x)

    def fused(function: Activation, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return _compiled_call(function, x)
        if not alone:
            return function(x)
        if not (function.elementwise or function.orderless):
            return any_size(function, x.view_as(x))
        order = [0, *sorted(range(1, x.ndim), key=x.stride, reverse=True)]  # as in memory, so that nothing is copied
        stored = x.permute(order)
        flat = stored.flatten(0 if function.elementwise else 1)
        return any_size(function, flat).view(stored.shape).permute([order.index(d) for d in range(x.ndim)])

    for site in sites(model).values():
        site.call = fused
