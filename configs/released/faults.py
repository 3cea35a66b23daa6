"""What the survey's released VGG16 computes: each activation gets its layer's channel count as first argument."""

from torch import nn


class LReLU(nn.LeakyReLU):
    def __init__(self, channels: int) -> None:
        super().__init__(negative_slope=channels)


class PReLU(nn.PReLU):
    def __init__(self, channels: int) -> None:
        super().__init__(num_parameters=channels)


class ELU(nn.ELU):
    def __init__(self, channels: int) -> None:
        super().__init__(alpha=channels)


class CELU(nn.CELU):
    def __init__(self, channels: int) -> None:
        super().__init__(alpha=channels)


class Softplus(nn.Softplus):
    def __init__(self, channels: int) -> None:
        super().__init__(beta=channels)
