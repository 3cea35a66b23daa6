"""The rules behind `auto`. They read the device and the network, never a stopwatch."""

from dataclasses import dataclass, replace
from typing import Literal

from afbench.activations import Activation
from afbench.activations.foreign import TRIAL_CHANNELS
from afbench.engine import device as devices
from afbench.engine.cell import Cell

Compiled = Literal["network", "activations", "nothing"]

SMALL_NETWORK = 500_000  # parameters, below which casting costs more than bf16 saves on a CPU
# What a cell must hold for compilation to repay its start-up.
NETWORK_STEPS = 20_000
FUSION_STEPS = 2_000  # on a GPU
FUSION_VALUES = 2_000_000_000  # through the sites, on a CPU


@dataclass(frozen=True)
class Plan:
    precision: str = "fp32"
    channels_last: bool = False
    compiled: Compiled = "nothing"
    graph: bool = False

    def __str__(self) -> str:
        compiled = {"network": "compiled network", "activations": "fused activations", "nothing": "eager"}
        return ", ".join(
            [
                self.precision,
                *["channels-last"] * self.channels_last,
                compiled[self.compiled],
                *["CUDA graph"] * self.graph,
            ]
        )


def choose(cell: Cell) -> Plan:
    # One-cycle moves Adam's β₁, which a graph would freeze.
    graph = cell.device.type == "cuda" and cell.task.fixed_shapes and cell.recipe.schedule != "onecycle"
    precision = _precision(cell) if cell.engine.precision == "auto" else cell.engine.precision
    channels_last = cell.task.inputs == "images" and (cell.device.type == "cpu" or precision != "fp32")
    return Plan(precision, channels_last, _compiled(cell), graph and cell.engine.graph)


def _precision(cell: Cell) -> str:
    if cell.device.type == "cpu":
        pays = not cell.network.depthwise and cell.network.parameters >= SMALL_NETWORK
        return "bf16" if pays and devices.has_bf16(cell.device) else "fp32"
    if devices.has_bf16(cell.device) and not cell.network.recurrent:  # autocast runs cuDNN's RNNs in fp16 regardless
        return "bf16"
    return "fp16" if devices.has_fp16(cell.device) else "fp32"


def _compiled(cell: Cell) -> Compiled:
    if cell.engine.compile != "auto":
        return "nothing" if not cell.engine.compile else "network" if cell.task.fixed_shapes else "activations"
    epochs, network, on_cpu = cell.recipe.epochs * cell.seeds, cell.network, cell.device.type == "cpu"
    # On a CPU, compiling the whole network does not pay for these two kinds.
    gains = not (on_cpu and (network.depthwise or network.max_pools))
    if cell.task.fixed_shapes and gains and epochs * cell.steps >= NETWORK_STEPS:
        return "network"
    if on_cpu:
        long_enough = epochs * cell.task.data.train * network.values >= FUSION_VALUES
    else:
        long_enough = epochs * cell.steps >= FUSION_STEPS
    return "activations" if long_enough and is_composite(cell) else "nothing"


def is_composite(cell: Cell) -> bool:
    """Whether the activation is written as a formula. A single operator of torch is fused already."""
    return type(cell.activation.make(TRIAL_CHANNELS)).forward is Activation.forward


def without_network(plan: Plan, cell: Cell) -> Plan:
    """The nearest plan that starts in seconds."""
    if plan.compiled != "network":
        return plan
    return replace(plan, compiled="activations" if is_composite(cell) else "nothing")


def slower(plan: Plan, cell: Cell) -> list[Plan]:
    """What to try if this plan fails, in order. The last is plain PyTorch, in the precision that the user asked for."""
    levels: list[Compiled] = ["network", "activations", "nothing"]
    plans = [
        replace(plan, compiled=compiled, graph=graph)
        for compiled in levels[levels.index(plan.compiled) :]
        for graph in (plan.graph, False)
    ]
    plans += [
        replace(plans[-1], channels_last=False),
        Plan("fp32" if cell.engine.precision == "auto" else plan.precision),
    ]
    return [other for other in dict.fromkeys(plans) if other != plan]
