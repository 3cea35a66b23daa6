"""One display for all workers: bars on a terminal, and plain lines in a pipe, a batch job or a notebook."""

import sys
import time
from typing import Any, Self

from tqdm import tqdm

from afbench.errors import say
from afbench.launch.job import Event, Job
from afbench.trial import Settings, Trial, spell

# Without a terminal, a trial gets a line after an evaluation, and at the latest each minute.
LEAST_LINE_SECONDS, MOST_LINE_SECONDS = 5, 60
_BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"


class Progress:
    def __init__(self, job: Job) -> None:
        self.trials = {trial.id: trial for cell in job.cells for trial in cell}
        self.names = {trial_id: _name(trial, job.grid.variants) for trial_id, trial in self.trials.items()}
        whole = sum(map(job.cost, self.trials.values()))
        self.weights = {trial_id: job.cost(trial) / whole for trial_id, trial in self.trials.items()}
        self.shares: dict[str, float] = {}  # of each trial, the part that is complete
        self.closed: set[str] = set()
        self.failed: dict[str, str] = {}  # each one's cause
        self.said: set[str] = set()
        self.bars: dict[str, tqdm[Any]] = {}
        self.grid = _bar(f"0/{len(self.trials)} trials", 0.0)
        self.estimate = "at most" if job.contests else "about"
        self.gained = 0.0  # the share of the grid trained since the start
        self.started = time.monotonic()
        self.printed: dict[str, float] = {}  # when each trial last got a line

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for bar in [*self.bars.values(), self.grid]:
            bar.close()

    def __call__(self, event: Event) -> None:
        match event.kind:
            case "say":
                self._say_once(event.text)
            case "started":
                self._start(event)
            case "progress" | "evaluated":
                self._advance(event)
            case "done" | "failed":
                self._close(event)
            case "spared" if event.trial in self.trials and event.trial not in self.closed:
                del self.trials[event.trial]
                self._skip(event.trial, 1.0)
            case "released":
                self._remove_bar(event.trial)

    def _say_once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            _write(text)

    def _start(self, event: Event) -> None:
        self._remove_bar(event.trial)
        self.bars[event.trial] = _bar(self.names[event.trial], event.share)
        self.printed[event.trial] = time.monotonic()
        self._skip(event.trial, event.share)

    def _skip(self, trial_id: str, share: float) -> None:
        """Work that was done before a resume, or that is not needed after all, says nothing of today's speed."""
        gain = self._reach(trial_id, share)
        self.gained -= gain
        if not self.grid.disable:
            self.grid.initial += gain

    def _advance(self, event: Event) -> None:
        # Workers report on separate pipes, so another's "done" or "released" may have overtaken this.
        if event.trial in self.closed:
            return
        if event.trial not in self.bars:
            self._start(event)
        bar = self.bars[event.trial]
        bar.set_postfix_str(event.text, refresh=False)
        bar.update(event.share - bar.n)
        self._reach(event.trial, event.share)
        now = time.monotonic()
        pause = LEAST_LINE_SECONDS if event.kind == "evaluated" else MOST_LINE_SECONDS
        if self.grid.disable and self.gained > 0 and now - self.printed[event.trial] >= pause:
            self.printed[event.trial] = now
            left = 1 - sum(share * self.weights[trial_id] for trial_id, share in self.shares.items())
            remaining = tqdm.format_interval((now - self.started) * max(0, left) / self.gained)
            _write(f"{self.names[event.trial]}: {event.text}; {self.estimate} {remaining} left in the grid")

    def _close(self, event: Event) -> None:
        """Any worker may report that a trial is done, but only the one that trained it gives its outcome."""
        is_news = event.trial not in self.closed or (event.kind == "done" and event.text)
        if not is_news:
            return
        self.closed.add(event.trial)
        self._remove_bar(event.trial)
        self.grid.set_description_str(f"{len(self.closed)}/{len(self.trials)} trials", refresh=False)
        self._reach(event.trial, 1.0)
        if event.kind == "failed":
            self.failed[event.trial] = event.text
        if event.text:
            outcome = f"failed with {event.text}" if event.kind == "failed" else event.text
            _write(f"[{len(self.closed)}/{len(self.trials)}] {self.names[event.trial]}: {outcome}")

    def _reach(self, trial_id: str, share: float) -> float:
        """Returns the share of the grid that this adds."""
        gain = (share - self.shares.get(trial_id, 0.0)) * self.weights[trial_id]
        self.shares[trial_id] = share
        self.gained += gain
        self.grid.update(min(gain, 1 - self.grid.n))
        return gain

    def _remove_bar(self, trial_id: str) -> None:
        if trial_id in self.bars:
            self.bars.pop(trial_id).close()


def _name(trial: Trial, variants: list[Settings]) -> str:
    swept = {key: value for key, value in trial.settings.items() if any(other.get(key) != value for other in variants)}
    return f"{trial} / {spell(swept)}" if swept else str(trial)


def _bar(title: str, share: float) -> tqdm[Any]:
    return tqdm(
        desc=title, total=1.0, initial=share, bar_format=_BAR, smoothing=0, miniters=0, leave=False, disable=None
    )


def _write(text: str) -> None:
    with tqdm.external_write_mode(sys.stderr):
        say(text)
