"""What a run prints and saves when it ends."""

import re
from contextlib import suppress

from afbench.folders import write_text
from afbench.report import study
from afbench.report.formats import SUFFIXES, render
from afbench.report.metrics import METRICS
from afbench.report.tables import tables
from afbench.store import Store
from afbench.trial import Grid


def conclude(store: Store, grid: Grid) -> str:
    """Save an experiment's tables in every format, and return as text those that this grid belongs to."""

    def scores_and_times(studies: list[study.Study], form: str) -> str:
        return render(tables(studies) + tables(studies, METRICS["time"]), form)

    studies = study.load(store, [grid.name])
    for form, suffix in SUFFIXES.items():
        with suppress(PermissionError):  # a folder that is only read has nothing new to save
            write_text(
                store.folder / "tables" / f"{file_name(grid.name)}.{suffix}", scores_and_times(studies, form) + "\n"
            )
    return scores_and_times([s for s in studies if study.conditions(s.grid) == study.conditions(grid)], "text")


def file_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:60] or "experiment"
