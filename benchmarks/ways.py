"""One contender's side of a contest."""

import torch
from torch import nn

from afbench.config import load
from afbench.engine import plan
from afbench.engine.cell import Cell
from afbench.engine.check import settle
from afbench.engine.clock import clock
from afbench.engine.device import choose, on_stream, peak_bytes, set_up
from afbench.engine.learner import Learner
from afbench.launch.design import Design
from afbench.launch.run import open_task, say
from benchmarks import plain, tuned
from benchmarks.contest import Entry, Result, Setup


class Runner:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.device = setup, choose(setup.device)[0]
        self.task = None

    def start(self, entry: Entry) -> Result:
        design = Design(load(entry.config, self.setup.assignments), [entry.model], [entry.activation])
        if entry.way == "afbench":
            set_up(self.device, design.kind)
        if self.task is None:
            self.task = open_task(design, self.setup.data)
            self.task.prepare(self.device)
        trial = design.grid(self.task.data).trials()[0]
        cell = design.cell(self.task, trial, design.networks(self.task)[trial.model.key])
        began, self.trials = clock.read(self.device), 1
        if entry.way == "afbench":
            self.step, path = self._afbench(cell)
        else:
            self.step, path = plain.start(cell) if entry.way == "plain" else tuned.start(cell, self.setup.may_compile)
        self.step()
        start_up = clock.read(self.device) - began
        memory = peak_bytes(self.device, self.step)
        if self.device.type == "cuda":  # a graph's pool is allocated before the step
            memory = torch.cuda.memory_reserved() // self.trials
        flops = _flops(cell) if entry.way == "plain" else 0
        return Result(path, start_up, cell.steps * cell.recipe.epochs * cell.seeds, memory=memory, flops=flops)

    def time(self, steps: int) -> float:
        began = clock.read(self.device)
        for _ in range(steps):
            self.step()
        return (clock.read(self.device) - began) / steps / self.trials

    def _afbench(self, cell: Cell) -> tuple[plain.Step, str]:
        wanted = plan.choose(cell)
        verified = settle(cell, wanted if self.setup.may_compile else plan.without_network(wanted, cell), say)
        self.trials = cell.engine.side_by_side if cell.task.fixed_shapes else 1
        group = [
            (Learner(cell, verified.plan, cell.build(seed)), plain.task_batches(cell)) for seed in range(self.trials)
        ]
        for learner, _ in group:
            if verified.plan.graph:
                learner.warm_up()

        def step() -> None:
            for learner, batches in group:
                with on_stream(learner.stream):
                    learner.step(next(batches))

        return step, str(verified.plan)


def _flops(cell: Cell) -> float:
    """Six for each multiply-add of the plain forward pass."""
    model, counts = plain.stock_model(cell), []

    def count(module: nn.Module, _: object, output: torch.Tensor) -> None:
        output = output[0] if isinstance(output, tuple) else output
        places = output.numel() // output.shape[1 if isinstance(module, nn.Conv2d) else -1]
        counts.append(places * sum(weight.numel() for weight in module.parameters() if weight.ndim > 1))

    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear | nn.RNNBase):
            module.register_forward_hook(count)
    batches = cell.samples[: 1 if cell.task.fixed_shapes else 2]
    with torch.no_grad():
        for batch in batches:
            plain.stock_loss(cell)(model, batch)
    return 6 * sum(counts) / len(batches)
