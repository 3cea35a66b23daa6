"""Step times and memory of a grid's cells, from a few steps each. Nothing here is stored as a result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import torch

from afbench import activations
from afbench.engine import plan
from afbench.engine.cell import Cell
from afbench.engine.check import settle
from afbench.engine.clock import clock
from afbench.engine.device import set_up
from afbench.engine.learner import Learner
from afbench.launch.design import Design
from afbench.tasks.base import Task

LEAST_STEPS = 3
LEAST_SECONDS = 1.0
EVALUATION_COST = 1 / 3  # of training on as many examples: a forward pass alone


@dataclass(frozen=True)
class Timing:
    model: str
    activation: str
    path: str
    step: float  # seconds
    memory: int  # bytes
    step_ratio: float  # to ReLU in the same model
    memory_ratio: float
    projected: float  # seconds for all of the pair's trials


def timings(design: Design, task: Task, device: torch.device, say: Callable[[str], None]) -> Iterator[Timing]:
    set_up(device, design.kind)
    task.prepare(device)
    networks = design.networks(task)
    relu = activations.resolve("relu", Path())
    recipes, seeds = list(design.recipes.values()), len(design.experiment.seeds)
    examples = (
        sum(recipe.epochs for recipe in recipes)
        * seeds
        * (task.data.train + EVALUATION_COST * (task.data.test + task.data.validation))
    )
    for key, model in design.models.items():
        base_cell = Cell(task, model, relu, recipes[0], design.experiment.engine, networks[key], seeds)
        base = _time(base_cell, say)
        for factory in design.activations.values():
            path, step, memory, start_up = (
                base if factory.part.key == relu.part.key else _time(replace(base_cell, activation=factory), say)
            )
            projected = step * examples / min(recipes[0].batch_size, task.data.train) + start_up * len(recipes)
            label = factory.part.label
            yield Timing(model.part.label, label, path, step, memory, step / base[1], memory / base[2], projected)


def _time(cell: Cell, say: Callable[[str], None]) -> tuple[str, float, int, float]:
    wanted = plan.choose(cell)
    if cell.engine.compile == "auto":
        wanted = plan.without_network(wanted, cell)
    began = clock.read(cell.device)
    verified = settle(cell, wanted, say)
    learner = Learner(cell, verified.plan, cell.build(0))
    learner.warm_up()
    start_up = clock.read(cell.device) - began
    # A GPU is timed over several steps, because waiting for each would hide the overlap with the host.
    batches = cell.samples * 5 if cell.device.type == "cuda" else cell.samples[: 1 + (not cell.task.fixed_shapes)]
    rounds: list[float] = []
    while len(rounds) < LEAST_STEPS or sum(rounds) < LEAST_SECONDS:
        start = clock.read(cell.device)
        for batch in batches:
            learner.step(batch)
        rounds.append(clock.read(cell.device) - start)
    return str(verified.plan), median(rounds) / len(batches), verified.memory, start_up
