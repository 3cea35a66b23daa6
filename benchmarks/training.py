"""Training throughput: afbench against its baselines, and each activation against ReLU."""

import sys
from statistics import geometric_mean

from afbench.report import published
from afbench.report.formats import Sheet
from benchmarks.contest import Contender, Entry, Setup, race, ratio

CONFIGS = dict.fromkeys(published.MODELS, "cifar100") | {"seq2seq": "multi30k", "deepspeech2": "librispeech"}
FORMULA = "x * tanh(softplus(x))"
ROUND_SECONDS = 0.8


def _steps(contenders: list[Contender]) -> int:
    """Enough for the clock. Every contender takes the trial step, so that they stay on the same batches."""
    return max(1, round(ROUND_SECONDS / max(contender.ask("time", 1) for contender in contenders)))


def networks(setup: Setup, models: list[str]) -> Sheet:
    rows, gains, cell_seconds = [], [], []
    for model in models:
        contenders = [Contender(Entry(way, CONFIGS[model], model), setup) for way in ("plain", "tuned", "afbench")]
        plain, tuned, ours = race(contenders, setup.rounds, _steps(contenders))
        for contender in contenders:
            contender.close()
        share = ours.start_up / (ours.start_up + ours.step * ours.steps_in_cell)
        memory = " / ".join(f"{result.memory / 2**20:.0f}" for result in (plain, tuned, ours))
        rows.append(
            [
                published.MODELS[model],
                *map(str, (plain, tuned, ours)),
                f"{ratio(plain, ours):.2f}",
                f"{ratio(tuned, ours):.2f}",
            ]
        )
        rows[-1] += [
            f"{plain.flops / ours.step / 1e12:.2f}",
            memory,
            f"{ours.start_up:.0f} s, {share:.2%}",
            tuned.path,
            ours.path,
        ]
        print(*rows[-1], sep=" | ", file=sys.stderr)
        if CONFIGS[model] == "cifar100":
            gains.append((ratio(plain, ours), ratio(tuned, ours)))
            cell_seconds.append(ours.start_up + ours.step * ours.steps_in_cell)
    notes = ["Milliseconds a step: the rounds' median and range. Start-up is also given as a share of a full cell."]
    if gains:
        over_plain, over_tuned = map(geometric_mean, zip(*gains, strict=True))
        hours = len(published.ACTIVATIONS) * sum(cell_seconds) / 3600
        notes.append(f"Geometric mean over {len(gains)} CNNs: {over_plain:.2f}× plain, {over_tuned:.2f}× tuned.")
        notes.append(
            f"Projected for their columns of Table 9 at ReLU's step time, without evaluation: {hours:,.0f} hours."
        )
    header = ["Network", "Plain", "Tuned", "afbench", "× plain", "× tuned", "TFLOP/s", "Step's MiB", "Start-up"]
    return Sheet("Training with ReLU", [*header, "Tuned path", "afbench's path"], rows, notes)


def activations(setup: Setup, models: list[str], names: list[str]) -> Sheet:
    columns = []
    for model in models:
        relu, other = (Contender(Entry("afbench", CONFIGS[model], model), setup) for _ in range(2))
        steps = _steps([relu, other])
        columns.append([])
        for name in names:
            other.result = other.ask("start", Entry("afbench", CONFIGS[model], model, name))
            base, found = race([relu, other], setup.rounds, steps)
            columns[-1].append(f"{ratio(found, base):.2f}")
            print(model, name, base, found, columns[-1][-1], sep=" | ", file=sys.stderr)
        relu.close()
        other.close()
    rows = [[published.ACTIVATIONS.get(name, name), *ratios] for name, *ratios in zip(names, *columns, strict=True)]
    notes = ["ReLU's own row shows the noise."]
    return Sheet("Step time as a ratio to ReLU's", ["Activation", *(published.MODELS[m] for m in models)], rows, notes)
