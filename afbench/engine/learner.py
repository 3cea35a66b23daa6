"""A model with its optimiser: one training step, run as a plan says."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from afbench.engine import fusion, graph
from afbench.engine.cell import Cell, feed_contiguous
from afbench.engine.device import new_stream, on_stream
from afbench.engine.optimizer import Optimizer
from afbench.engine.plan import Plan, is_composite
from afbench.tasks.base import Batch, Evaluation

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Learner:
    def __init__(self, cell: Cell, plan: Plan, model: nn.Module) -> None:
        self.cell, self.plan, self.model = cell, plan, model
        if plan.channels_last:
            for parameter in model.parameters():
                if parameter.ndim == 4:
                    parameter.data = parameter.data.to(memory_format=torch.channels_last)
        else:
            feed_contiguous(cell.task, model)
        if plan.compiled != "nothing":  # evaluation and a last, smaller batch never use the compiled network
            fusion.fuse_activations(model, alone=plan.compiled == "activations" or is_composite(cell))
        self.forward = fusion.compile_network(model) if plan.compiled == "network" else model
        self.optimizer = Optimizer(model, cell.recipe, cell.steps, plan.graph)
        through_cudnn = cell.device.type == "cuda" and cell.network.recurrent
        uses_fp16 = plan.precision == "fp16" or (plan.precision == "bf16" and through_cudnn)
        self.scaler = torch.amp.GradScaler(cell.device.type, init_scale=4096, enabled=uses_fp16)
        self.stream = new_stream(cell.device)
        self.replay: Callable[[Batch], Tensor] | None = None

    def autocast(self) -> torch.autocast:
        mixed = self.plan.precision != "fp32"
        dtype = DTYPES[self.plan.precision] if mixed else None
        return torch.autocast(self.cell.device.type, dtype, enabled=mixed, cache_enabled=not self.plan.graph)

    def step(self, batch: Batch) -> Tensor:
        """Train on one batch and return its loss, without waiting for the device."""
        return self.replay(batch) if self.replay and self.cell.is_usual(batch) else self._step(batch)

    def _step(self, batch: Batch) -> Tensor:
        self.model.zero_grad()
        with self.autocast():
            loss = self.cell.task.loss(self.forward if self.cell.is_usual(batch) else self.model, batch)
        self.scaler.scale(loss).backward()
        if self.cell.recipe.clip_norm:
            self.scaler.unscale_(self.optimizer.inner)
            nn.utils.clip_grad_norm_(self.model.parameters(), self.cell.recipe.clip_norm, foreach=True)
        self.scaler.step(self.optimizer.inner)
        self.scaler.update()
        return loss.detach()

    def warm_up(self) -> None:
        """Compile and capture, so that no timed step does. The training that this takes is undone."""
        start = self.state(copy=True)
        if self.stream is not None:
            self.stream.wait_stream(torch.cuda.current_stream())
        with on_stream(self.stream):
            for batch in self.cell.samples[: 1 + self.plan.graph]:
                self._step(batch)
            if self.plan.graph:
                self.replay = graph.capture(self._step, self.cell.samples[0], self.model, self.stream)
            self.load(start)
        if self.stream is not None:
            torch.cuda.current_stream().wait_stream(self.stream)

    def evaluate(self, part: str, final: bool) -> Evaluation:
        with torch.no_grad(), self.autocast():
            evaluation = self.cell.task.evaluate(self.model.eval(), part, final)
        self.model.train()
        return evaluation

    def state(self, copy: bool = False) -> dict[str, Any]:
        state = {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state(),
            "scaler": self.scaler.state_dict(),
        }
        return deepcopy(state) if copy else state

    def load(self, state: dict[str, Any]) -> None:
        """Copy a state into the tensors that are here."""
        self.model.load_state_dict(state["model"])
        self.optimizer.load(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
