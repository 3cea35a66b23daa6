"""The report: one self-contained page, with each figure as PDF and each table as LaTeX beside it."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from afbench import __version__
from afbench.folders import atomically, write_text
from afbench.metrics import LOSS
from afbench.reporting import compare, paper
from afbench.reporting.compare import Columns
from afbench.reporting.cost import cost_table
from afbench.reporting.formats import Output
from afbench.reporting.plots import Figure, files, layout, looks, svg
from afbench.reporting.report import figures, sites, sweeps
from afbench.reporting.report.figures import Material
from afbench.reporting.report.methods import methods
from afbench.reporting.sheets import Best, Certainty, Command, Sheet, file_name
from afbench.reporting.study import Study
from afbench.reporting.tables import tables
from afbench.reporting.verdicts import compare_all
from afbench.store import Store

PAGE = "index.html"


def write(store: Store, studies: list[Study], baseline: str | None, margin: float | None, folder: Path) -> Path:
    columns = compare_all(studies, baseline, margin=margin)
    earlier_files = _linked_files(folder / PAGE)
    labels = [study.labels[spec.key] for study in studies for spec in study.all_activations]
    look = looks.assign(["ReLU", *labels] if "ReLU" in labels else labels)
    sections: dict[str, dict[str, Any]] = {}
    for study in studies:
        stem = file_name(study.name)
        while stem.lower() in map(str.lower, sections):
            stem += f"-{file_name(study.task) if study.task not in stem else len(sections) + 1}"
        own = [found for found in columns if found[0].column.study is study]
        sections[stem] = _section(Material(store, study, look), own, baseline, folder / stem, str(store.folder))
    page = _template().render(
        sections=sections,
        answer=compare.answer(columns),
        standings=_saved_tables(compare.standings_sheets(columns), folder / "standings.tex"),
        version=__version__,
    )
    write_text(folder / PAGE, page)
    for name in earlier_files - _linked_files(folder / PAGE):
        (folder / name).unlink(missing_ok=True)
    return folder / PAGE


def _linked_files(page: Path) -> set[str]:
    """The files that belong to a report. Whatever else is in its folder is the user's."""
    text = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    return set(re.findall(r'<a href="([\w-]+\.(?:pdf|tex))">', text)) if "<title>afbench report" in text else set()


def _template() -> Any:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.tests["best"] = lambda entry: isinstance(entry, Best)
    environment.tests["command"] = lambda note: isinstance(note, Command)
    environment.tests["certainty"] = lambda note: isinstance(note, Certainty)
    return environment.get_template("page.html")


def _section(material: Material, columns: Columns, baseline: str | None, stem: Path, results: str) -> dict[str, Any]:
    study = material.study
    sheets = {
        "verdicts": compare.verdict_sheets(columns, results),
        "scores": tables([study]).sheets,
        "times": tables([study], "time").sheets,
        "cost": cost_table(study, baseline).sheets,
        "paper": paper.beside([study], None).sheets,
    }
    extras = {pair: details[0].extras for pair, details in material.details.items() if details}
    samples = {
        f"{study.labels[activation]} in {study.labels[model]}": found["samples"]
        for (model, activation), found in extras.items()
        if found.get("samples")
    }
    return {
        "study": study,
        "answer": compare.answer(columns),
        "tables": {name: _saved_tables(group, Path(f"{stem}-{name}.tex")) for name, group in sheets.items()},
        "figures": [_saved_figure(figure, study, stem) for figure in _figures(material, columns) if figure.panels],
        "samples": samples,
        "methods": methods(study, [found["signature"] for found in extras.values() if "signature" in found]),
    }


def _figures(material: Material, columns: Columns) -> list[Figure]:
    metrics = material.study.metrics()
    return [
        *(figures.differences(material, metric, columns) for metric in metrics),
        *(figures.curves(material, metric) for metric in [LOSS, *metrics]),
        *(figures.score_and_time(material, metric) for metric in metrics),
        sweeps.sensitivity(material),
        sweeps.constants(material),
        sites.shapes(material),
        *sites.diagnostics(material),
    ]


def _saved_tables(sheets: list[Sheet], path: Path) -> dict[str, Any]:
    if sheets:
        write_text(path, Output(sheets).render("latex") + "\n")
    return {"sheets": sheets, "file": path.name}


def _saved_figure(figure: Figure, study: Study, stem: Path) -> dict[str, Any]:
    drawings = [layout.draw(panel, alone=len(figure.panels) == 1) for panel in figure.panels]
    path = Path(f"{stem}-{file_name(figure.name)}.pdf")
    with atomically(path) as file:
        file.write(files.to_bytes(figure, drawings, "pdf", study.latex))
    return {
        "text": figure,
        "file": path.name,
        "panels": list(map(svg.paint, drawings, figure.panels, strict=True)),
        "legend": {label: svg.paint(layout.swatch(look)) for label, look in figure.legend.items()},
    }
