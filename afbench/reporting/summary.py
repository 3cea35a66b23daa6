"""What a run prints and saves when it ends."""

import errno

from afbench.folders import write_text
from afbench.reporting.formats import SUFFIXES, Output
from afbench.reporting.loading import load
from afbench.reporting.sheets import file_name
from afbench.reporting.study import Study
from afbench.reporting.tables import tables
from afbench.store import Store
from afbench.trial import Grid
lazy from afbench.reporting.compare import comparison  # it needs scipy
lazy from afbench.reporting.verdicts import compare_all

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def conclude(store: Store, grids: list[Grid]) -> Output:
    """Save an experiment's tables in every format, and return what these grids, its parts, have come to."""
    studies = load(store, [grids[0].name])
    _save(store, grids[0].name, tables(studies) + tables(studies, "time"))
    ours = [study for grid in grids for study in studies if study.grid.conditions == grid.conditions]
    if len(grids) > 1:
        return tables(ours, side_by_side=True) + _answer(ours)
    if grids[0].max_seeds:
        return _verdicts(ours)
    return tables(ours) + tables(ours, "time")


def _save(store: Store, name: str, output: Output) -> None:
    for form, suffix in SUFFIXES.items():
        try:
            write_text(store.folder / "tables" / f"{file_name(name)}.{suffix}", output.render(form) + "\n")
        except OSError as error:
            if error.errno not in READ_ONLY:  # such a folder has nothing new to save
                raise


def _answer(studies: list[Study]) -> Output:
    return Output(_verdicts(studies).sheets[-1:])


def _verdicts(studies: list[Study]) -> Output:
    return comparison(compare_all(studies, None))
