"""With `seeds: auto`: which trials a comparison needs, given those that have finished."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from afbench.inference.sequential import Outcome, StoppingRule
from afbench.store.records import Record
from afbench.trial import Grid, Spec, Trial

Lookup = Callable[[Trial], Record | None]


@dataclass(frozen=True)
class Contest:
    """One activation against the baseline in one model, with every trial that it may come to."""

    ours: list[Trial]
    theirs: list[Trial]
    rule: StoppingRule
    score: str

    @classmethod
    def of(cls, grid: Grid, model: Spec, activation: Spec, comparisons: int) -> Contest:
        rule = StoppingRule(grid.margin, grid.max_seeds, comparisons)
        baseline = next(spec for spec in grid.activations if spec.key == grid.baselines[model.key])
        ours = grid.cell(model, activation, grid.variants[0], range(rule.limit))
        theirs = grid.cell(model, baseline, grid.variants[0], range(rule.baseline_seeds(rule.limit)))
        return cls(ours, theirs, rule, grid.deciding(grid.metric))

    def outcome(self, lookup: Lookup) -> Outcome:
        sides = (scores_in_order(map(lookup, trials), self.score) for trials in (self.ours, self.theirs))
        return self.rule.follow(*sides)

    def needed(self, lookup: Lookup) -> list[Trial]:
        """The trials up to the look at which it ended, or that it waits for."""
        seeds = self.outcome(lookup).seeds
        return self.ours[:seeds] + self.theirs[: self.rule.baseline_seeds(seeds)]


def scores_in_order(records: Iterable[Record | None], score: str) -> list[float]:
    """Up to the first seed that has not finished, so that the order of finishing decides nothing."""
    scores = []
    for record in records:
        if record is None:
            break
        scores.append(record.scores.get(score, math.nan))
    return scores
