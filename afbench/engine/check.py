"""Trying a plan before trusting it, and falling back when it fails."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from afbench.engine import fusion
from afbench.engine.cell import Cell, flat_gradient, without_randomness
from afbench.engine.device import peak_bytes, random_state
from afbench.engine.learner import Learner
from afbench.engine.plan import Plan, slower
from afbench.errors import cause

SLACK = 4  # times the error of the eager step at the same precision
# In fp32 that error can be 0, while a change in the order of sums moves a deep network's gradient by this much.
LEAST_ERRORS = {"loss": 2e-3, "gradient": 2e-2}


class Disagreement(RuntimeError):
    pass


@dataclass(frozen=True)
class Verified:
    plan: Plan
    memory: int  # bytes of one trial alone
    draws_random_numbers: bool
    fallbacks: list[str]


def settle(cell: Cell, wanted: Plan, say: Callable[[str], None]) -> Verified:
    """The fastest plan, from `wanted` down, that starts and agrees with the plain step."""
    fallbacks: list[str] = []
    plans = [wanted, *slower(wanted, cell)]
    for plan in plans:
        fusion.forget()
        try:
            if plan.compiled != "nothing" or plan.graph:
                compare_with_plain(cell, plan)
            memory, draws = _rehearse(cell, plan)
        except Exception as error:
            if plan == plans[-1] or isinstance(error, torch.OutOfMemoryError):
                raise
            fallbacks.append(f"{plan}: {cause(error)}")
        else:
            if fallbacks:
                say(f"A faster path was given up ({fallbacks[0]}). Training with {plan}.")
            return Verified(plan, memory, draws, fallbacks)
    raise AssertionError("the last plan returns or raises")


def compare_with_plain(cell: Cell, plan: Plan) -> None:
    """Compare the loss and the whole gradient. Updated weights would not do: Adam magnifies rounding in them."""
    model = without_randomness(cell.build(0))
    eager = replace(plan, compiled="nothing", graph=False)
    # A graph that had frozen its input would pass on the batch that it was captured with.
    count = 2 if plan.graph else 1
    exact, usual, fast = (_outcomes(cell, each, deepcopy(model), count) for each in (Plan(), eager, plan))
    for key, truth in exact.items():
        if not (truth.isfinite().all() and usual[key].isfinite().all()):
            continue  # the trial will be recorded as diverged
        own, found = (float((other[key] - truth).norm() / truth.norm().clamp(min=1e-30)) for other in (usual, fast))
        if not found <= SLACK * own + LEAST_ERRORS[key[0]]:
            raise Disagreement(f"its {key[0]} is off by {found:.1e}, and the eager step's by {own:.1e}")


def _outcomes(cell: Cell, plan: Plan, model: nn.Module, count: int) -> dict[tuple[str, int], Tensor]:
    learner = Learner(cell, plan, model)
    if plan.graph:
        learner.warm_up()
    start = learner.state(copy=True)
    outcomes = {}
    for number, batch in enumerate(cell.samples[:count]):
        learner.load(start)
        outcomes["loss", number] = learner.step(batch).float().clone()
        outcomes["gradient", number] = flat_gradient(model)  # the fused optimisers leave it unscaled
    return outcomes


def _rehearse(cell: Cell, plan: Plan) -> tuple[int, bool]:
    """Take real steps, randomness included, to see that they run and what they need."""
    learner = Learner(cell, replace(plan, graph=False), cell.build(0))
    before = random_state(cell.device)
    learner.step(cell.samples[0])
    draws = not torch.equal(before, random_state(cell.device))
    if last := cell.last_sample:  # so that no timed step compiles or tunes for its size
        learner.step(last)
    learner.model.zero_grad()
    moments = [tensor for state in learner.optimizer.state().values() for tensor in state.values()]
    kept = sum(tensor.nbytes for tensor in [*learner.model.state_dict().values(), *moments])
    memory = kept + peak_bytes(cell.device, lambda: learner.step(cell.samples[0]))
    if plan.graph and draws:  # the comparison captured a step without its randomness
        Learner(cell, plan, cell.build(0)).warm_up()
    return memory, draws
