"""Operators that are slow in torch's own form on some device, each with an equal form that is not.

On a CPU, a compiled kernel calls slow library routines for expm1 and log1p, and draws random numbers one at a time.
The forms that replace them are arithmetic that it can vectorise. They only pay when they are compiled.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from afbench.activations.base import at_least_fp32, join

TABLE_COPIES = 256
NEAR_ZERO = 0.1


def _compiling_for_cpu(x: Tensor) -> bool:
    return torch.compiler.is_compiling() and x.is_cpu


def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return _scaled_elu(x, 1.0, alpha, 1.0) if _compiling_for_cpu(x) else F.elu(x, alpha)


def celu(x: Tensor, alpha: float) -> Tensor:
    return _scaled_elu(x, 1.0, alpha, 1 / alpha) if _compiling_for_cpu(x) else F.celu(x, alpha)


def selu(x: Tensor) -> Tensor:
    return _scaled_elu(x, 1.0507009873554805, 1.6732632423543772, 1.0) if _compiling_for_cpu(x) else F.selu(x)


def _scaled_elu(x: Tensor, scale: float, alpha: float, rate: float) -> Tensor:
    wide = at_least_fp32(x)
    return (scale * join(wide, lambda negative: alpha * ((rate * negative).exp() - 1), wide)).to(x.dtype)


def gelu(x: Tensor) -> Tensor:
    """On a CPU, torch's fast kernel only takes contiguous values, which this view of channels-last images is."""
    if x.ndim == 4 and x.is_contiguous(memory_format=torch.channels_last):
        return F.gelu(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    return F.gelu(x)


def expm1(x: Tensor) -> Tensor:
    return _Expm1.apply(at_least_fp32(x)).to(x.dtype) if _compiling_for_cpu(x) else x.expm1()


class _Expm1(torch.autograd.Function):
    """Near 0, where exp x − 1 would lose its digits, it is a short series."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        series = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
        return torch.where(x.abs() < NEAR_ZERO, series, x.exp() - 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0].exp()


def log1p(x: Tensor) -> Tensor:
    return _Log1p.apply(at_least_fp32(x)).to(x.dtype) if _compiling_for_cpu(x) else x.log1p()


class _Log1p(torch.autograd.Function):
    """Near 0, where 1 + x would lose the digits of x, it is a short series."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        return torch.where(x.abs() < NEAR_ZERO, _log1p_series(x), (1 + x).log())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient / (1 + context.saved_tensors[0])


def _log1p_series(u: Tensor) -> Tensor:
    """ln(1 + u) is 2·atanh(u / (2 + u)), whose series is short for u up to 1."""
    z = u / (2 + u)
    s = z * z
    return 2 * z * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11))))))


def softplus(x: Tensor, beta: float = 1.0) -> Tensor:
    if _compiling_for_cpu(x):
        return (_SoftplusSeries.apply(beta * at_least_fp32(x)) * (1 / beta)).to(x.dtype)
    return F.softplus(x, beta)


class _SoftplusSeries(torch.autograd.Function):
    """max(0, x) + ln(1 + exp −|x|)"""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        return x.relu() + _log1p_series((-x.abs()).exp())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0].sigmoid()


def logsigmoid(x: Tensor) -> Tensor:
    return -softplus(-x) if _compiling_for_cpu(x) else F.logsigmoid(x)


def uniform_like(x: Tensor) -> Tensor:
    return hashed_uniform(x.shape) if _compiling_for_cpu(x) else torch.rand_like(x)


def normal_like(x: Tensor) -> Tensor:
    return hashed_normal(x.shape) if _compiling_for_cpu(x) else torch.randn_like(x)


def hashed_uniform(shape: torch.Size) -> Tensor:
    """Two numbers from torch's generator choose a stream, and each value is a hash of its place in that stream."""
    start, key = torch.randint(-(2**31), 2**31 - 1, (2,), dtype=torch.int32).unbind()
    bits = torch.arange(math.prod(shape), dtype=torch.int32).view(shape) + start
    bits = _fold(bits, 16) * 0x21F0AAAD
    bits = _fold(bits ^ key, 15) * 0x735A2D97
    return (_fold(bits, 15) & (2**24 - 1)).float() * 2**-24


def _fold(bits: Tensor, shift: int) -> Tensor:
    """Mix the high bits into the low ones. The mask clears the copies of the sign that the shift brings in."""
    return bits ^ ((bits >> shift) & (2 ** (32 - shift) - 1))


def hashed_normal(shape: torch.Size) -> Tensor:
    """Box and Muller's transform."""
    radius = (-2 * (1 - hashed_uniform(shape)).log()).sqrt()
    return radius * (2 * math.pi * hashed_uniform(shape)).cos()


def look_up(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`. On a GPU its gradient would be millions of atomic additions that queue for a few addresses."""
    return spread_look_up(table, index) if index.is_cuda else table.take(index)


def spread_look_up(table: Tensor, index: Tensor) -> Tensor:
    """Neighbouring values read different copies of the table, whose gradients are added up afterwards."""
    copy = torch.arange(index.numel(), device=index.device).view(index.shape) % TABLE_COPIES
    return table.repeat(TABLE_COPIES).take(index + len(table) * copy)
