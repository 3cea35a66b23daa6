"""What the runs of an experiment add up to: the entries and the seeds that the user means now."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from afbench.store.records import Record
from afbench.trial import Grid, Spec, Trial
lazy from afbench.store.contests import Contest, Lookup  # it needs scipy

Pair = tuple[str, str]
"""The keys of a model and an activation."""


class History:
    """Of one study. `experiment` has all the runs under its name, oldest first, and `dropped` the keys put aside."""

    def __init__(self, conditions: str, experiment: list[Grid], dropped: Collection[str] = ()) -> None:
        self.grids = [grid for grid in experiment if grid.conditions == conditions]
        self.specs = {spec.key: spec for grid in self.grids for spec in grid.entries}
        self.edited = {key for key, spec in self.specs.items() if _was_edited(spec, experiment)}
        self.earlier = self.edited | self._removed(experiment) | (self.specs.keys() & dropped)
        self.runs: dict[Pair, list[Grid]] = defaultdict(list)
        for grid in self.grids:
            for model, activation in grid.pairs():
                self.runs[model.key, activation.key].append(grid)
        self.current = [pair for pair in self.runs if self.earlier.isdisjoint(pair)]

    def _removed(self, experiment: list[Grid]) -> set[str]:
        """What came from an entry of the config that is no longer there, or that has since meant something else."""
        listed = [grid for grid in experiment if grid.task == self.grids[0].task][-1].listed
        last_with_key = {spec.key: grid for grid in self.grids for spec in grid.entries}
        last_with_entry = {entry: grid for grid in self.grids for entry in grid.from_config.values()}
        removed = set()
        for key, grid in last_with_key.items():
            entry = grid.from_config.get(key)
            if entry and (entry not in listed or last_with_entry[entry] is not grid):
                removed.add(key)
        return removed

    def place_in_config(self, spec: Spec) -> int:
        """What was added on the command line comes last."""
        listed = self.grids[-1].listed
        tags = [grid.from_config[spec.key] for grid in self.grids if spec.key in grid.from_config]
        return listed.index(tags[-1]) if tags and tags[-1] in listed else len(listed)

    def contests(self, lookup: Lookup) -> dict[Pair, Contest]:
        """The pairs whose seeds are chosen in rounds.

        A later run with fixed seeds takes over, unless the rounds had ended and it asks for nothing beyond them.
        """
        if not any(grid.max_seeds for grid in self.grids):
            return {}
        rows, found = Counter(model for model, _ in self.current), {}
        for model, activation in self.current:
            runs = self.runs[model, activation]
            last = max((number for number, grid in enumerate(runs) if grid.max_seeds), default=None)
            baseline = None if last is None else runs[last].baselines.get(model)
            if last is None or baseline == activation or (model, baseline) not in self.current:
                continue
            contest = Contest.of(runs[last], self.specs[model], self.specs[activation], rows[model] - 1)
            outcome, asked_since = contest.outcome(lookup), [seed for grid in runs[last + 1 :] for seed in grid.seeds]
            if not asked_since or (not outcome.is_open and max(asked_since) < outcome.seeds):
                found[model, activation] = contest
        return found

    def trials(self, records: Mapping[str, Record], everything: bool = False) -> dict[str, Trial]:
        """The trials that tables are to show, finished or not. `everything` adds the finished ones that they hide."""
        trials = [trial for pair in self.current for trial in self._fixed_trials(pair, records)]
        for contest in self.contests(finder(records)).values():
            trials += contest.needed(finder(records))
        # A pair from a run in rounds has no seeds of its own, once the other side has been dropped.
        orphans = set(self.current) - {(trial.model.key, trial.activation.key) for trial in trials}
        if everything or orphans:
            finished = (trial for grid in self.grids for trial in grid.trials() if trial.id in records)
            trials += [each for each in finished if everything or (each.model.key, each.activation.key) in orphans]
        return {trial.id: trial for trial in trials}

    def _fixed_trials(self, pair: Pair, records: Mapping[str, Record]) -> list[Trial]:
        """Seeds add up over runs. An unfinished run is withdrawn by a later one with only some of its seeds."""
        runs, found = self.runs[pair], []
        model, activation = (self.specs[key] for key in pair)
        for number, grid in enumerate(runs, 1):
            if grid.max_seeds:
                continue
            trials = [each for settings in grid.variants for each in grid.cell(model, activation, settings, grid.seeds)]
            withdrawn = any(later.max_seeds or set(later.seeds) < set(grid.seeds) for later in runs[number:])
            if not withdrawn or all(trial.id in records for trial in trials):
                found += trials
        return found


def finder(records: Mapping[str, Record]) -> Lookup:
    return lambda trial: records.get(trial.id)


def _was_edited(spec: Spec, experiment: list[Grid]) -> bool:
    """Whether it is the user's code, and a later run gave its name another meaning."""
    if not spec.source:
        return False
    for grid in reversed(experiment):
        if namesakes := [other.key for other in grid.entries if _is_namesake(spec, other)]:
            return spec.key not in namesakes
    return False


def _is_namesake(one: Spec, other: Spec) -> bool:
    return (one.name, one.label, one.constants) == (other.name, other.label, other.constants)
