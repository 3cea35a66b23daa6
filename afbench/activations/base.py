"""What an activation is, and the registry of the built-in ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def at_least_fp32(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


class Activation(nn.Module):
    """Maps a tensor shaped (examples, channels, ...) to a new one.

    A subclass writes `formula`, which runs in at least fp32 whatever the network's precision. One that is a single
    operator of torch writes `forward` instead.
    """

    ratio: float = 1  # channels out per channel in
    elementwise = True  # whether each output depends on the input at its own place alone, and not on where that is
    orderless = False  # whether it mixes an example's values, but in a way to which their order makes no difference
    defaults_changed = False  # since a release. Its identity then spells out every constant, so no old trial matches.
    slow_on_cpu = False  # whether it is a single operator that a CPU nevertheless computes faster when compiled

    def __init__(self) -> None:
        """A subclass's arguments are its constants, and their annotations check what a config gives."""
        super().__init__()

    def formula(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.formula(at_least_fp32(x)).to(x.dtype)


@dataclass(frozen=True)
class Builtin:
    kind: type[Activation]
    label: str

    @property
    def family(self) -> str:
        return self.kind.__module__.rpartition(".")[2]


REGISTRY: dict[str, Builtin] = {}


def register[Kind: type[Activation]](name: str, label: str) -> Callable[[Kind], Kind]:
    """Name a class. Its docstring gives the definition, then on the last line the source."""

    def add(kind: Kind) -> Kind:
        REGISTRY[name] = Builtin(kind, label)
        return kind

    return add


def learned(start: float | Sequence[float]) -> nn.Parameter:
    return nn.Parameter(torch.tensor(start, dtype=torch.float32))


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """Shape one value per channel to broadcast against x."""
    return values.view(-1, *[1] * (x.ndim - 2))


def join(x: Tensor, negative: Callable[[Tensor], Tensor], positive: Tensor) -> Tensor:
    """`positive` where x > 0, else `negative(x)`, which never sees a positive input and so cannot overflow on one."""
    return torch.where(x > 0, positive, negative(torch.where(x > 0, 0, x)))
