"""A sheet as plain text that fits a terminal."""

import textwrap
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size

from afbench.errors import WIDTH
from afbench.reporting.sheets import Best, Command, Sheet, one_line

GAP = 2
NARROWEST = 24  # that a column of long text is wrapped to


def text(sheet: Sheet) -> str:
    parts = [_paragraph(sheet.title)]
    if sheet.header:
        rows = [list(map(_marked, row)) for row in [sheet.header, *sheet.rows]]
        parts.append("\n\n".join(_table(rows, block) for block in _blocks(_widths(rows), sheet.naming)))
    return "\n".join([*parts, *map(_paragraph, sheet.notes + sheet.advice)])


def _marked(entry: str) -> str:
    return f"{one_line(entry)} *" if isinstance(entry, Best) else one_line(entry)


def _paragraph(words: str) -> str:
    if isinstance(words, Command):  # a break would spoil it for pasting, and the terminal folds it by itself
        return f"  {one_line(words)}"
    return textwrap.fill(one_line(words), WIDTH, break_long_words=False, break_on_hyphens=False)


def _widths(rows: list[list[str]]) -> list[int]:
    """The widest columns give way until the table fits, or none is wide any more."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    while sum(widths) + GAP * (len(widths) - 1) > WIDTH and max(widths) > NARROWEST:
        widths[widths.index(max(widths))] -= 1
    return widths


def _blocks(widths: list[int], naming: int) -> list[dict[int, int]]:
    """The columns, with their widths, in groups that fit. Each group repeats those that name the rows."""
    names = dict(enumerate(widths[:naming]))
    blocks = [dict(names)]
    for place, width in enumerate(widths[naming:], naming):
        if sum(blocks[-1].values()) + GAP * len(blocks[-1]) + width > WIDTH:
            blocks.append(dict(names))
        blocks[-1][place] = width
    return blocks


def _table(rows: list[list[str]], block: dict[int, int]) -> str:
    def lines(row: list[str]) -> list[str]:
        folded = [_folded(row[place], width) for place, width in block.items()]
        levels = zip_longest(*folded, fillvalue="")
        return [(" " * GAP).join(map(set_cell_size, level, block.values(), strict=True)).rstrip() for level in levels]

    rule = (" " * GAP).join("─" * width for width in block.values())
    return "\n".join([*lines(rows[0]), rule, *(line for row in rows[1:] for line in lines(row))])


def _folded(entry: str, width: int) -> list[str]:
    if cell_len(entry) <= width:
        return [entry]
    return [piece for line in textwrap.wrap(entry, width) for piece in chop_cells(line, width)]
