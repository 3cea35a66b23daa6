"""A cell: everything that its trials share, which is all but the seed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from afbench import activations
from afbench.activations import Factory, Site
from afbench.config.schema import Engine
from afbench.engine.schedule import Timeline
from afbench.engine.stats import NetworkStats
from afbench.networks.entries import Architecture
from afbench.randomness import batch_generator, seed_model
from afbench.tasks.base import Batch, Task
from afbench.tasks.recipe import Recipe

Step = list[Batch]
"""The batches of one update: one, unless gradients are accumulated."""

_RANDOM_LAYERS = (Site, nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.AlphaDropout, nn.RReLU, nn.MultiheadAttention)


@dataclass(frozen=True)
class Cell:
    task: Task
    architecture: Architecture
    activation: Factory
    recipe: Recipe
    engine: Engine
    network: NetworkStats
    seeds: int

    @property
    def device(self) -> torch.device:
        return self.task.device

    @cached_property
    def timeline(self) -> Timeline:
        steps_per_epoch = math.ceil(self.task.batches_per_epoch(self.recipe) / self.recipe.accumulate)
        return Timeline.of(self.recipe, steps_per_epoch)

    @property
    def examples(self) -> float:
        """The training examples that one trial sees."""
        return self.task.data.train * self.timeline.epochs_at(self.timeline.steps)

    def steps_from(self, seed: int, first: int) -> Iterator[Step]:
        """A trial's steps from number `first` on, through as many epochs as are asked for."""
        per_epoch, accumulate = self.timeline.steps_per_epoch, self.recipe.accumulate
        epoch, start = divmod(first, per_epoch)
        while True:
            batches = iter(self.task.batches(self.recipe, batch_generator(seed, epoch + 1), start * accumulate))
            for _ in range(start, per_epoch):
                step = list(islice(batches, accumulate))
                if not step:
                    raise RuntimeError("the task's `batches` gave fewer than its `batches_per_epoch`")
                yield step
            epoch, start = epoch + 1, 0

    @cached_property
    def samples(self) -> list[Step]:
        """Two steps to check and warm up with, alike in shape if the task's shapes are fixed."""
        return [next(self.steps_from(seed, 0)) for seed in range(2)]

    @cached_property
    def last_sample(self) -> Step | None:
        """The step that ends an epoch, if the task's shapes are fixed and that one's differ."""
        if not self.task.fixed_shapes:
            return None
        last = next(self.steps_from(0, self.timeline.steps_per_epoch - 1))
        return None if self.is_full_size(last) else last

    def is_full_size(self, step: Step) -> bool:
        """Whether a compiled network and a graph can take it."""
        return not self.task.fixed_shapes or _shapes(step) == self._full_shapes

    @cached_property
    def _full_shapes(self) -> list[torch.Size]:
        return _shapes(self.samples[0])

    def with_relu(self) -> Cell:
        return replace(self, activation=activations.resolve("relu", Path()))

    def build(self, seed: int) -> nn.Module:
        """The weights are drawn on the host, so that every device starts from the same."""
        seed_model(seed, 0)
        built = self.architecture.build(self.activation, self.task.model_arguments(), self.task.example_input)
        return built.network.to(self.device)


def _shapes(step: Step) -> list[torch.Size]:
    return [leaf.shape for leaf in tree_leaves(step) if isinstance(leaf, Tensor)]


def without_randomness(model: nn.Module) -> nn.Module:
    """Training mode, but for the layers that draw random numbers in it."""
    model.train()
    for module in model.modules():
        if isinstance(module, _RANDOM_LAYERS) or type(module).__name__ in ("StochasticDepth", "DropPath"):
            module.eval()
    return model
