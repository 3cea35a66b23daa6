import torch
from torch import Tensor, nn


class Snake(nn.Module):
    """x + sin²(ax)/a, with a learned (Ziyin, Hartwig and Ueda, 2020)."""

    def __init__(self, a: float = 1.0) -> None:
        super().__init__()
        self.a = nn.Parameter(torch.tensor(float(a)))

    def forward(self, x: Tensor) -> Tensor:
        return x + torch.sin(self.a * x) ** 2 / self.a
