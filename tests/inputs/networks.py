"""Networks for the digits (3×8×8), written in the ways that make swapping hard."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn


class Plain(nn.Module):
    """Each subclass computes the same function, in another style."""

    def __init__(self, classes):
        super().__init__()
        self.hidden, self.bend, self.head = nn.Linear(192, 24), nn.ReLU(inplace=True), nn.Linear(24, classes)

    def middle(self, h):
        return self.bend(h)

    def forward(self, images):
        return self.head(self.middle(self.hidden(images.flatten(1))))


class ByFunction(Plain):
    def middle(self, h):
        return F.relu(h)


class ByMethodInPlace(Plain):
    def middle(self, h):
        h.relu_()
        return h


class ByStatement(Plain):
    def middle(self, h):
        self.bend(h)
        return h


class ByUnregisteredList(Plain):
    def __init__(self, classes):
        super().__init__(classes)
        self.hidden_list = [self.bend]

    def middle(self, h):
        return self.hidden_list[0](h)


class OverwritesItsOutput(Plain):
    def middle(self, h):
        return self.bend(h).mul_(1)


class OverwritesItsInput(Plain):
    def middle(self, h):
        y = torch.relu(h)
        h.zero_()
        return y


class GivesMapping(Plain):
    def forward(self, images):
        return {"features": images, "logits": super().forward(images)}


class GivesTuple(Plain):
    def forward(self, images):
        return super().forward(images), images


@dataclass
class Prediction:
    logits: torch.Tensor


class GivesObject(Plain):
    def forward(self, images):
        return Prediction(super().forward(images))


class TrainReturnsNothing(Plain):
    def train(self, mode=True):
        super().train(mode)


class Lazy(Plain):
    def __init__(self, classes):
        super().__init__(classes)
        self.hidden = nn.LazyLinear(24)


class SquaredReLU(nn.Module):
    def __init__(self):
        super().__init__()
        self.relu = nn.ReLU()

    def forward(self, x):
        return self.relu(x).square()


class QuickGELU(nn.Module):
    def forward(self, x):
        return x * (1.702 * x).sigmoid()


class LibraryMish(nn.Module):
    def forward(self, x):
        return F.mish(x)


def stack(classes, *middle):
    return nn.Sequential(nn.Flatten(), nn.Linear(192, 24), *middle, nn.Linear(24, classes))


def wrapper(classes):
    return stack(classes, SquaredReLU())


def written_out_beside_tanh(classes):
    return stack(classes, QuickGELU(), nn.Linear(24, 24), nn.Tanh())


def library_module(classes):
    return stack(classes, LibraryMish())


def silu(classes):
    return stack(classes, nn.SiLU())


def sigmoids(classes):
    return stack(classes, nn.Sigmoid())


def with_dropout(classes):
    return stack(classes, nn.Sequential(nn.Hardswish(), nn.Dropout(0.3, inplace=True)))


class Transformer(nn.Module):
    def __init__(self, classes, bend=nn.GELU, fast_path=True):
        super().__init__()
        self.embed, self.head = nn.Linear(24, 16), nn.Linear(16, classes)
        self.block = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation=bend(), batch_first=True)
        self.block.activation_relu_or_gelu *= fast_path

    def forward(self, images):
        return self.head(self.block(self.embed(images.reshape(-1, 8, 24))).mean(1))


def default_transformer(classes):
    return Transformer(classes, lambda: "relu")


class SecondHeadFirst(Plain):
    """Training calls its one activation once more, before the call that evaluation makes too."""

    def forward(self, images):
        h = self.hidden(images.flatten(1))
        extra = self.bend(-h).sum(1, keepdim=True) if self.training else 0
        return self.head(self.bend(h)) + extra


class Gated(Plain):
    def __init__(self, classes):
        super().__init__(classes)
        self.first, self.second, self.gate = nn.Linear(24, 24), nn.Linear(24, 24), nn.Sigmoid()

    def middle(self, h):
        h = F.gelu(h)
        return h * self.gate(self.first(h)) * (F.relu6(self.second(h) + 3) / 6) * self.first(h).softmax(1)


class Inline(Plain):
    def middle(self, h):
        return F.relu(h) ** 2


class InlineSwish(Plain):
    def middle(self, h):
        return self.bend(F.linear(h * torch.sigmoid(h), self.head.weight.T @ self.head.weight))


class OutOfReach(Plain):
    def middle(self, h):
        with torch._C.DisableTorchFunction():  # as in a compiled extension, whose calls Python does not see
            h = F.gelu(h)
        return self.bend(h + 1)


class Unused(Plain):
    def middle(self, h):
        F.relu(h)
        return h


class RandomOrder(Plain):
    count = 0

    def middle(self, h):
        self.count += 1
        return self.bend(self.bend(h.clone()) + h) if self.count % 2 else self.bend(h.clone()) + self.bend(-h)


def with_a_spare_site(activation, classes):
    network = Plain(classes)
    network.bend, network.spare = activation(24), activation(24)
    return network


def with_a_discarded_site(activation, classes):
    network = ByStatement(classes)
    network.bend = activation(24)
    return network


class ReturnsInEachMode(Plain):
    def forward(self, images):
        h = self.hidden(images.flatten(1))
        if self.training:
            logits = self.head(self.bend(h))
            return logits + 0 * self.bend(logits.clone())
        return self.head(self.bend(h))


class GivesItsFeatures(Plain):
    def forward(self, images):
        h = F.relu(self.hidden(images.flatten(1)))
        return self.head(h), h


class TakesAName(Plain):
    def __init__(self, classes, activation="relu"):
        super().__init__(classes)
        self.bend = {"relu": nn.ReLU()}[activation]


class KeepsItsLastPass(Plain):
    def middle(self, h):
        self.kept = self.bend(h)
        return self.kept


class BendsItsEnds(Plain):
    def forward(self, images):
        h = F.gelu(self.hidden(F.relu(images).flatten(1)))
        h = h * (h.square().mean(1, keepdim=True) + 1e-6).rsqrt()
        return torch.tanh(self.head(h)).view(-1, 10)


class OnlyInEvaluation(Plain):
    def middle(self, h):
        return self.bend(h) if self.training else F.gelu(self.bend(h))


class PooledMish(Plain):
    def middle(self, h):
        return F.max_pool1d(h * F.softplus(h).tanh(), 1)


class AveragedSquares(Plain):
    def middle(self, h):
        return F.relu(h[..., None]).square().mean(2)


class ScaledPerChannel(SquaredReLU):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(24))

    def forward(self, x):
        return self.scale * super().forward(x)


def per_channel_wrapper(classes):
    return stack(classes, ScaledPerChannel())
