"""The report: one self-contained page, with each figure as PDF and each table as LaTeX beside it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from afbench import __version__
from afbench.folders import atomically, write_text
from afbench.report import compare, paper
from afbench.report.figures import Figures
from afbench.report.formats import Best, Output, Sheet, render
from afbench.report.metrics import METRICS
from afbench.report.study import Study, hardware
from afbench.report.style import styled, to_bytes
from afbench.report.summary import file_name
from afbench.report.tables import tables
from afbench.report.verdicts import Comparison
from afbench.store import Store
from afbench.trial import spell


def write(store: Store, studies: list[Study], columns: list[list[Comparison]], baseline: str, folder: Path) -> Path:
    sections: dict[str, dict[str, Any]] = {}
    for study in studies:
        stem = file_name(study.name)
        stem += f"-{len(sections) + 1}" * (stem in sections)
        own = [found for found in columns if found[0].column.study is study]
        sections[stem] = _section(store, study, own, baseline, folder, stem)
    *overall, answer = compare.report(columns, baseline).sheets[len(columns) :]
    _save_latex(folder / "standings.tex", overall)
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.tests["best"] = lambda entry: isinstance(entry, Best)
    page = environment.get_template("page.html").render(
        sections=sections, overall=overall, answer=answer, version=__version__
    )
    write_text(folder / "index.html", page)
    return folder / "index.html"


def _section(
    store: Store, study: Study, columns: list[list[Comparison]], baseline: str, folder: Path, stem: str
) -> dict[str, Any]:
    sheets = {
        "scores": tables([study]).sheets,
        "times": tables([study], METRICS["time"]).sheets,
        "verdicts": compare.report(columns, baseline).sheets[: len(columns)],
        "paper": paper.beside([study], None).sheets,
    }
    for name, group in sheets.items():
        _save_latex(folder / f"{stem}-{name}.tex", group)
    drawings = []
    with styled():
        figures = Figures(store, study, columns)
        for name, caption, figure in figures:
            with atomically(folder / f"{stem}-{name}.pdf") as file:
                file.write(to_bytes(figure, "pdf"))
            svg = to_bytes(figure, "svg").decode()
            drawings.append({"caption": caption, "file": f"{stem}-{name}.pdf", "svg": Markup(svg[svg.index("<svg") :])})
    extras = {pair: details[0].extras for pair, details in figures.details.items() if details}
    samples = {
        f"{study.labels[activation]} in {study.labels[model]}": found["samples"]
        for (model, activation), found in extras.items()
        if "samples" in found
    }
    methods = _methods(study, [found["signature"] for found in extras.values() if "signature" in found])
    return {
        "study": study,
        "labels": figures.labels,
        "figures": drawings,
        "samples": samples,
        "methods": methods,
    } | sheets


def _save_latex(path: Path, sheets: list[Sheet]) -> None:
    if sheets:
        write_text(path, render(Output(sheets), "latex") + "\n")


def _methods(study: Study, signatures: list[str]) -> str:
    records, data = list(study.records.values()), study.grid.data

    def listed(texts: Iterable[object]) -> str:
        return "; ".join(map(str, dict.fromkeys(texts)))

    recipe = {key: value for key, value in records[0].run["recipe"].items() if f"train.{key}" not in study.swept}
    if recipe.get("schedule") != "step":
        recipe.pop("drop_after", None)
    sentences = [
        f"{len(records)} of {len(study.trials)} trials of the task {study.task} (protocol {study.grid.protocol}) have "
        f"finished, {sum(record.diverged for record in records)} of them by diverging, with seeds "
        f"{', '.join(map(str, sorted({trial.seed for trial in study.trials.values()})))}.",
        f"They trained on {data.train:,} examples and were scored on {data.test:,} after the last epoch "
        f"({'a subset, ' * data.subset}fingerprint {data.fingerprint}).",
        f"{data.validation:,} more were held out, and every choice was made on those." * bool(data.validation),
        f"Training settings: {spell(recipe)}.",
        f"Each activation had the same {len(study.grid.variants)} settings of {', '.join(study.swept)}."
        * bool(study.swept),
        "One seed gives every activation the same initial weights, data order and augmentation.",
        f"Hardware: {listed(map(hardware, records))}. Paths: {listed(record.run['path'] for record in records)}.",
        f"Software: {listed(spell(record.run['versions']) for record in records)}.",
        f"BLEU signature: {listed(signatures)}." * bool(signatures),
        *dict.fromkeys(f"{r.trial.model.label}: {remark}." for r in records for remark in r.run["remarks"]),
    ]
    return " ".join(filter(None, sentences))
