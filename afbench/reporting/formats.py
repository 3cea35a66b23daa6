"""A table in each of the five formats. A user's text stays text in all of them."""

import csv
import html
import io
import json
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

lazy import pandas as pd
lazy from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from afbench.errors import unknown
from afbench.reporting import terminal
from afbench.reporting.sheets import Best, Command, Sheet, one_line
from afbench.trial import digest


@dataclass(repr=False)
class Output:
    """Tables that print as text and show in a notebook."""

    sheets: list[Sheet] = field(default_factory=list)
    cells: list[dict[str, Any]] = field(default_factory=list)  # the same figures for programs

    def render(self, form: str = "text") -> str:
        """As text, markdown, latex, csv or json."""
        if form == "json":
            return json.dumps(self.cells, indent=1, ensure_ascii=False, allow_nan=False)
        if form == "csv":
            return _csv(self.cells)
        if form not in SUFFIXES:
            raise unknown("format", form, SUFFIXES)
        return "\n\n".join(map({"text": terminal.text, "markdown": _markdown, "latex": _latex}[form], self.sheets))

    def frame(self) -> pd.DataFrame:
        """A row for each cell."""
        return pd.DataFrame(self.cells)

    def __add__(self, other: Output) -> Output:
        return Output(self.sheets + other.sheets, self.cells + other.cells)

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return "".join(map(_html, self.sheets))


SUFFIXES = {"text": "txt", "markdown": "md", "latex": "tex", "csv": "csv", "json": "json"}


def _html(sheet: Sheet) -> str:
    def row(entries: list[str], tag: str) -> str:
        texts = [f"<b>{html.escape(entry)}</b>" if isinstance(entry, Best) else html.escape(entry) for entry in entries]
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    parts = [f"<p><b>{html.escape(sheet.title)}</b></p>"]
    if sheet.header:
        parts += ["<table>", row(sheet.header, "th"), *(row(entries, "td") for entries in sheet.rows), "</table>"]
    parts += [f"<p>{html.escape(note)}</p>" for note in sheet.notes + sheet.advice]
    # A notebook would otherwise typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _markdown(sheet: Sheet) -> str:
    def escape(entry: str) -> str:
        text = re.sub(r"[\\`*_\[\]<>|&~$]|^[-+#=]", lambda found: f"\\{found[0]}", one_line(entry))
        return f"**{text}**" if isinstance(entry, Best) else text

    rows = [map(escape, sheet.header), ["---"] * len(sheet.header), *(map(escape, row) for row in sheet.rows)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows) if sheet.header else ""
    notes = [
        f"    {one_line(note)}" if isinstance(note, Command) else escape(note) for note in sheet.notes + sheet.advice
    ]
    return "\n\n".join(filter(None, [escape(Best(sheet.title)), table, *notes]))


@cache
def _latex_encoder() -> Any:
    own = {"|": r"\textbar", '"': r"\texttt{\char34}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave"}
    rule = UnicodeToLatexConversionRule(RULE_DICT, {ord(character): code for character, code in own.items()})
    return UnicodeToLatexEncoder(
        conversion_rules=[rule, "defaults"], unknown_char_policy="unihex", unknown_char_warning=False
    )


def _latex(sheet: Sheet) -> str:
    def escape(entry: str) -> str:
        text = sheet.latex.get(entry) or re.sub("-(?=-)", "-{}", _latex_encoder().unicode_to_latex(one_line(entry)))
        return rf"\textbf{{{text}}}" if isinstance(entry, Best) else text

    notes = " ".join(map(escape, sheet.notes))
    if not sheet.header:
        return rf"\begin{{sloppypar}}\noindent\textbf{{{escape(sheet.title)}}} {notes}\end{{sloppypar}}"
    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in [sheet.header, *sheet.rows])
    columns = "l" + "r" * (len(sheet.header) - 1)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{escape(sheet.caption or sheet.title)}. {notes}}}",
        rf"\label{{tab:{_label(sheet.title)}}}",
        r"\providecommand{\resizebox}[3]{#3}% with graphicx, a wide table shrinks to fit",
        rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{\begin{{tabular}}{{{columns}}}",
        *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule"],
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _label(title: str) -> str:
    """The same each time that the table is written, and another for each table."""
    words = re.findall("[a-z0-9]+", title.lower())
    return "-".join([*words[:4], digest(title)[:4]])


def _csv(cells: list[dict[str, Any]]) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for cell in cells for key in cell)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in cell.items()} for cell in cells)
    return text.getvalue().removesuffix("\n")
