"""What a score means. A task's metrics are stored with its results, so that reading them needs no task."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

LONG = 600  # seconds, from which a time is shown as hh:mm:ss


@dataclass(frozen=True)
class Metric:
    name: str
    higher_is_better: bool
    unit: str = ""
    description: str = ""  # stands for the name in titles
    decimals: int | None = None  # by default, four significant digits are shown
    variant_of: str = ""  # the metric that this is another way of taking. A variant has no curve, and decides nothing.

    @property
    def title(self) -> str:
        title = self.description or self.name
        return f"{title} ({self.unit})" if self.unit else title

    @property
    def stem(self) -> str:
        return self.variant_of or self.name

    @property
    def short_name(self) -> str:
        """For a column's heading: BLEU and RMSE, but accuracy."""
        return self.name.upper() if len(self.name) <= 4 else self.name

    def on_validation(self) -> Metric:
        name = f"validation-{self.stem}"
        if self.variant_of:
            return Metric(name, self.higher_is_better, description=f"validation {self.stem}")
        description = f"validation {(self.description or self.name).removeprefix('test ')}"
        return replace(self, name=name, description=description)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def is_cost(self) -> bool:
        """Whether it depends on the device."""
        return self in (TIME, MEMORY)

    def show(self, value: float, signed: bool = False) -> str:
        plus = "+" if signed else ""
        if self == TIME:
            return ("-" if value < 0 else plus) + (f"{abs(value):.1f} s" if abs(value) < LONG else _clock(abs(value)))
        return f"{value:{plus}.4g}" if self.decimals is None else f"{value:{plus}.{self.decimals}f}"

    def spread(self, mean: float, deviation: float | None) -> str:
        if deviation is None:
            return self.show(mean)
        if self == TIME:
            return f"{mean:.1f} ± {deviation:.1f} s" if mean < LONG else f"{_clock(mean)} ± {_clock(deviation)}"
        if self.decimals is None:
            return f"{self.show(mean)} ± {deviation:.2g}"
        return f"{self.show(mean)} ± {self.show(deviation)}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def main_metrics(metrics: Iterable[Metric]) -> list[Metric]:
    """The first of them decides."""
    return [metric for metric in metrics if not metric.variant_of]


# The engine measures these for every task.
LOSS = Metric("loss", higher_is_better=False, description="final training loss", decimals=3)
TIME = Metric("time", higher_is_better=False, description="training time")
MEMORY = Metric("memory", higher_is_better=False, unit="MiB", description="peak memory", decimals=0)
COMMON = [LOSS, TIME, MEMORY]
