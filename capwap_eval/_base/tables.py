"""Tables for a terminal, Markdown, HTML and CSV. In each, a user's text stays text."""

import csv
import html
import io
import re
import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_FIGURES = re.compile(r"[-+]?[0-9][0-9.,]*†?‡?(?: \[[-0-9., ]+\])?(?: \([0-9]+\))?|\[[-0-9., ]+\]")
_FORMULA = re.compile(r"\s*[=+\-@]")

Value = TypeVar("Value")


@dataclass
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[str] = ()  # the columns that are set flush right
    notes: Sequence[str] = ()


class Tabulated(Mapping[str, Value]):
    """Results by metric, which print as tables in a terminal and in a notebook."""

    @abstractmethod
    def _tables(self) -> list[Table]: ...

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({dict(self)})"

    def __str__(self) -> str:
        return as_text(self._tables())

    def _repr_html_(self) -> str:
        # The classes keep Jupyter's MathJax from reading "$...$" as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, self._tables()))}</div>'


def as_text(tables: Iterable[Table]) -> str:
    return "\n\n".join(map(_text, tables))


def as_markdown(tables: Iterable[Table]) -> str:
    return "\n\n".join(map(_markdown, tables))


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    return as_delimited(rows, ",", "\n").removesuffix("\n")


def as_delimited(rows: Iterable[Iterable[object]], delimiter: str, line_end: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_end).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def printable(text: str) -> str:
    """One line, with no control character that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _text(table: Table) -> str:
    cells = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = []
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        parts = zip(table.header, row, gaps, strict=True)
        lines.append(
            "  ".join(gap + cell if name in table.numeric else cell + gap for name, cell, gap in parts).rstrip()
        )
    notes = ["", *map(printable, table.notes)] if table.notes else []
    return "\n".join([printable(table.title), *lines, *notes])


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))


def _markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return html.escape(_MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text)), quote=False)

    rule = ["---:" if name in table.numeric else "---" for name in table.header]
    body = [[cell if _FIGURES.fullmatch(cell) else escaped(cell) for cell in row] for row in table.rows]
    lines = [f"| {' | '.join(row)} |" for row in (map(escaped, table.header), rule, *body)]
    notes = ["", " ".join(map(escaped, table.notes))] if table.notes else []
    return "\n".join([f"**{escaped(table.title)}**", "", *lines, *notes])


def _html(table: Table) -> str:
    def row(cells: Sequence[str], tag: str, scope: str = "") -> str:
        sides = ["right" if name in table.numeric else "left" for name in table.header]
        parts = (
            f'<{tag}{scope} style="text-align:{side};padding:0.2em 0.7em">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    head = row(table.header, "th", ' scope="col"')
    return (
        '<table style="font-variant-numeric:tabular-nums;margin-bottom:1em">'
        f'<caption style="caption-side:top;text-align:left">{html.escape(table.title)}</caption>'
        f"<thead>{head}</thead><tbody>{''.join(row(cells, 'td') for cells in table.rows)}</tbody></table>"
        + (f"<p>{html.escape(' '.join(table.notes))}</p>" if table.notes else "")
    )
