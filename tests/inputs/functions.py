"""Activations written in the ways that their authors publish them."""

import os
import random
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin


class Late(nn.Module):
    slope = None

    def forward(self, x):
        if self.slope is None:
            self._parameters["slope_of"] = nn.Parameter(torch.full((x.shape[1],), 0.25))
            self.slope = True
        return F.prelu(x, self.slope_of)


class Lazy(LazyModuleMixin, nn.Module):
    def __init__(self):
        super().__init__()
        self.slope_of = nn.UninitializedParameter()

    def initialize_parameters(self, x):
        self.slope_of.materialize((x.shape[1],))
        nn.init.constant_(self.slope_of, 0.25)

    def forward(self, x):
        return F.prelu(x, self.slope_of)


class Early(nn.Module):
    def __init__(self, c1):
        super().__init__()
        self.slope_of = nn.Parameter(torch.full((c1,), 0.25))

    def forward(self, x):
        return F.prelu(x, self.slope_of)


class NeedsAlpha(nn.ELU):
    def __init__(self, alpha):
        super().__init__(alpha)


def straight_through_silu(x):
    return x + (F.silu(x) - x).detach()


class ScalesLastDimension(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(dim))

    def forward(self, x):
        return x.tanh() * self.scale


def splits_last_dimension(x):
    a, b = x.chunk(2, -1)
    return a * F.gelu(b)


def in_place(x):
    return x.tanh_()


class Funnel(nn.Module):
    def __init__(self, in_features):
        super().__init__()
        self.context = nn.Conv2d(in_features, in_features, 3, padding=1, groups=in_features)

    def forward(self, x):
        return torch.maximum(x, self.context(x))


class RandomSlope(nn.Module):
    def forward(self, x):
        return F.leaky_relu(x, random.random() / 2 if self.training else 0.25)


def reads_a_file(x):
    return F.leaky_relu(x, float(Path("slope.txt").read_text()))


def reads_the_environment(x):
    return F.leaky_relu(x, float(os.environ["SLOPE"]))
