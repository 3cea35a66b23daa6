"""Commands that measure without training."""

import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
lazy import torch
lazy from tqdm import tqdm

from afbench.cli.options import RESULTS, Activations, Assignments, Config, DataFolder, Device, Format, Models, Output
from afbench.reporting.sheets import Sheet
lazy from afbench import activations
lazy from afbench.activations import Factory, tracing
lazy from afbench.activations.foreign import WRONG_GRADIENT, try_on_any_rank
lazy from afbench.api.training import resolve
lazy from afbench.config import parse_assignments
lazy from afbench.engine.device import choose, describe
lazy from afbench.errors import say
lazy from afbench.folders import data_folder
lazy from afbench.launch.design import Design
lazy from afbench.launch.picking import typed_entry
lazy from afbench.metrics import TIME
lazy from afbench.probe import catalogue, properties
lazy from afbench.probe.properties import Properties
lazy from afbench.probe.speed import timings
lazy from afbench.reporting import formats, ratios, shapes


def list_names(form: Output = Format.text) -> None:
    """List the activations by family, the models and the tasks."""
    output = formats.Output()
    for title, kind, rows in catalogue.sections():
        keys = [key for key in rows[0] if form != Format.text or key not in ("label", "source")]  # a terminal is narrow
        sheet = Sheet(title, [key.capitalize() for key in keys], [[row[key] for key in keys] for row in rows])
        output += formats.Output([sheet], [{"kind": kind} | row for row in rows])
    print(output.render(form))


def inspect(
    names: Annotated[list[str], Argument(help="Activations: names, file.py:Name or formulas.")],
    model: Annotated[list[str] | None, Option(help="Also list this model's sites. May be repeated.")] = None,
    plot: Annotated[Path, Option(help="Where to draw the functions and their derivatives.")] = RESULTS / "inspect.png",
    form: Output = Format.text,
) -> None:
    """Measure and plot activations, without training."""
    factories = [each for name in names for each in activations.resolve_all(typed_entry(name), Path.cwd())]
    for factory in factories:
        try_on_any_rank(factory)
    found = [(factory.spec.label, properties.measure(factory)) for factory in factories]
    sheets = [_properties(found), *(_sites(name, factory) for name in model or [] for factory in factories)]
    x = torch.linspace(-5, 5, 400, dtype=torch.float64)
    curves = [(factory.spec.label, *tracing.curve(tracing.as_columns(factory), x)) for factory in factories]
    shapes.plot(plot, x.tolist(), [(label, y.tolist(), slope.tolist()) for label, y, slope in curves])
    cells = [
        {"activation": label} | {k: None if v in (math.inf, -math.inf) else v for k, v in asdict(each).items()}
        for label, each in found
    ]
    print(formats.Output(sheets, cells).render(form))
    print(f"The plot is in {plot}.", file=sys.stderr)


def _properties(found: list[tuple[str, Properties]]) -> Sheet:
    def describe(p: Properties) -> dict[str, str]:
        bounds = [side for side, bound in (("below", p.low), ("above", p.high)) if math.isfinite(bound)]
        ends = (f"{round(bound, 3) + 0:g}".replace("inf", "∞") for bound in (p.low, p.high))
        return {
            "Range": " to ".join(ends),
            "Monotonic": "yes" if p.monotonic else "no",
            "Smooth": "yes" if p.smooth else "no",
            "Bounded": " and ".join(bounds) or "no",
            "Learned parameters": str(p.parameters),
            "Mean output": f"{round(p.mean, 3) + 0:.3f}",
            "Gain": f"{p.gain:.3f}",
            **{
                f"Overflows in {name}": "never" if at is None else f"at |x| = {at:.3g}"
                for name, at in p.overflow.items()
            },
            "Equals": ", ".join(p.equals) or "–",
        }

    columns = [describe(each) for _, each in found]
    notes = ["Measured at the starting values. Mean and gain are for a standard normal input."]
    if mixing := [label for label, each in found if not each.elementwise]:
        notes.append(f"{', '.join(mixing)}: traced along the first of 16 channels, with the others held fixed.")
    notes += [f"{label}: {WRONG_GRADIENT}." for label, each in found if not each.gradient_is_derivative]
    rows = [[key, *(column[key] for column in columns)] for key in columns[0]]
    return Sheet("Properties", ["", *(label for label, _ in found)], rows, notes)


def _sites(name: str, factory: Factory) -> Sheet:
    label, (network, remark, _) = catalogue.build(name, factory)
    rows = [list(map(str, row)) for row in properties.site_list(network, factory)]
    total = sum(parameter.numel() for parameter in network.parameters())
    notes = [f"{len(rows)} sites, and {total:,} parameters in all.", *filter(None, [remark])]
    return Sheet(f"{label} with {factory.spec.label}", ["Site", "Channels", "Function", "Learned"], rows, notes)


def speed(
    config: Config,
    model: Models = None,
    activation: Activations = None,
    assignments: Assignments = None,
    data: DataFolder = None,
    device: Device = None,
    form: Output = Format.text,
) -> None:
    """Time a few steps of each model and activation, and project the whole grid's time."""
    designs = resolve(config, model, activation, parse_assignments(assignments or []))
    print(sum((_speed(design, data, device) for design in designs), formats.Output()).render(form))


def _speed(design: Design, data: Path | None, device: str | None) -> formats.Output:
    chosen = choose(device)[0]
    pairs = timings(design, design.open_task(data_folder(data)), chosen, say)
    found = list(
        tqdm(pairs, total=len(design.models) * len(design.activations), unit="pair", disable=None, leave=False)
    )
    step_ratios = [ratios.Ratio.of(t.step_ratios) if t.step_ratios else ratios.ONE for t in found]
    clock = TIME.show
    header = ["Model", "Activation", "Step (ms)", "× ReLU", "Memory (MiB)", "× ReLU", "Projected", "Path"]
    rows = [
        [
            t.model,
            t.activation,
            f"{1000 * t.step:.1f}",
            str(ratio),
            f"{t.memory / 2**20:.0f}",
            f"{t.memory_ratio:.2f}",
            clock(t.projected),
            t.path,
        ]
        for t, ratio in zip(found, step_ratios, strict=True)
    ]
    total = clock(sum(timing.projected for timing in found))
    notes = [f"Projected, not measured: the whole grid would take about {total}, one trial at a time."]
    if design.task_class.fixed_shapes and design.experiment.engine.compile == "auto":
        notes.append("A long run may also compile whole networks. To time that, add --set engine.compile=true.")
    sheet = Sheet(f"{design.experiment.name} on {describe(chosen)}", header, rows, notes, naming=2)
    cells = [asdict(t) | ratios.describe(ratio, "step_ratio") for t, ratio in zip(found, step_ratios, strict=True)]
    return formats.Output([sheet], cells)
