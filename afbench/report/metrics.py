"""The metrics that a table can show."""

from dataclasses import dataclass

from afbench.errors import unknown


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    higher_is_better: bool
    decimals: int = 2
    is_cost: bool = False  # depends on the device, so a column holds one kind

    @property
    def stem(self) -> str:
        """The task's own metric that this one is another way of taking."""
        return self.name.removeprefix("best-").removeprefix("paper-")

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def show(self, value: float, signed: bool = False) -> str:
        if self.name != "time":
            return f"{value:{'+' * signed}.{self.decimals}f}"
        # Runs of a few seconds would all read 00:00:01 without the tenths.
        hours, rest = divmod(round(abs(value), 1 if abs(value) < 10 else None), 3600)
        clock = f"{hours:02.0f}:{rest // 60:02.0f}:{rest % 60:{'04.1f' if abs(value) < 10 else '02.0f'}}"
        return ("-" if value < 0 else "+" * signed) + clock

    def spread(self, mean: float, deviation: float | None) -> str:
        if deviation is None:
            return self.show(mean)
        if self.name == "time":
            return f"{self.show(mean)} ± {deviation:.{2 * (deviation < 10)}f} s"
        return f"{self.show(mean)} ± {self.show(deviation)}"


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "test accuracy (%)", True),
        Metric("best-accuracy", "test accuracy at the best epoch (%)", True),
        Metric("bleu", "BLEU", True),
        Metric("cer", "character error rate", False, 3),
        Metric("wer", "word error rate", False, 3),
        Metric("loss", "last epoch's training loss", False, 3),
        Metric("time", "training time (hh:mm:ss)", False, is_cost=True),
        Metric("memory", "peak memory (MiB)", False, 0, is_cost=True),
        Metric("paper-bleu", "BLEU on 99 sentences with dropout on", True),
        Metric("paper-cer", "mean character error rate per utterance", False, 3),
        Metric("paper-wer", "mean word error rate per utterance", False, 3),
    )
}


def find(name: str) -> Metric:
    if (metric := METRICS.get(name.lower().replace("_", "-"))) is None:
        raise unknown("metric", name, METRICS)
    return metric
