"""A table, and its CSV, Markdown and LaTeX. Names come from users, and stay text in each."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from io import StringIO
from textwrap import wrap
from typing import NamedTuple

from .comparison import Spread
from .runs import Run

Cell = str | int | Spread | None
Lines = list[list[Cell]]

_NOTES = "The rows also differ in these settings, defaults included."
_MAX_HORIZONTAL_HEADINGS = 12
_HEADING_WIDTH = 18
_LATEX = str.maketrans(
    {
        **{character: rf"\{character}" for character in "&%$#_{}"},
        # After the \\ that ends a line, these would be read as its options.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


class Table(NamedTuple):
    """A table of the page, which can also be exported."""

    caption: str
    headings: list[str]
    lines: Lines
    settings: Sequence[str] = ()  # What sets each line apart, beyond its name and inputs.
    floor: int | None = None  # As text, a figure below it is shown only as being so.
    # The headings of signed figures. These show their range, as gains cancel losses in a mean.
    signed: Collection[str] = ()
    runs: Sequence[Run] = ()  # If each line is one run, those that the page links to.

    def text(self) -> list[list[str]]:
        is_signed = [heading in self.signed for heading in self.headings]
        return [list(map(self._text, line, is_signed)) for line in self.lines]

    def is_text(self) -> list[bool]:
        """For each column, whether it holds words and not figures."""
        return [isinstance(cell, str) for cell in self.lines[0]]

    def notes(self) -> list[str]:
        """`settings` as sentences, with the lines that share theirs in one."""
        firsts = [str(line[0]) for line in self.lines]
        names: dict[str, list[str]] = {}
        for name, settings in dict(zip(firsts, self.settings, strict=False)).items():
            names.setdefault(settings, []).append(name)
        return [f"{'; '.join(each)}: {settings}." for settings, each in names.items() if settings]

    def _text(self, cell: Cell, is_signed: bool) -> str:
        if not isinstance(cell, Spread):
            return "-" if cell is None else str(cell)
        if not is_signed:
            return as_text(cell)
        mean, lowest, highest = map(self._cut, (cell.mean, cell.lowest, cell.highest))
        return mean if lowest == highest else f"{mean} ({lowest} to {highest})"

    def _cut(self, value: float) -> str:
        is_cut = self.floor is not None and value < self.floor
        return f"< {self.floor}" if is_cut else as_text(Spread(value))


def as_text(figure: Spread) -> str:
    """A mean, with its deviation if it has one."""
    values = [value for value in (figure.mean, figure.deviation) if value is not None]
    digits = 0 if round(max(map(abs, values)), 1) >= 100 else 1
    # Adding zero turns -0.0 into 0.0.
    return " ± ".join(f"{round(value, digits) + 0:.{digits}f}" for value in values)


def as_csv(table: Table) -> str:
    """A table as CSV. Each figure of a cell gets a column, so that all stay numbers."""
    columns: list[list[str | float | None]] = []
    ranges: list[list[str | float | None]] = []
    for heading, *cells in zip(table.headings, *table.lines, strict=True):
        columns.append([_csv_cell(cell) for cell in (heading, *cells)])
        if all(cell is None or isinstance(cell, Spread) for cell in cells):
            deviations = [cell.deviation if isinstance(cell, Spread) else None for cell in cells]
            rounded = [None if value is None else round(value, 4) for value in deviations]
            columns.append([_csv_cell(f"{heading} sd"), *rounded])
        spreads = [cell if isinstance(cell, Spread) else None for cell in cells]
        if heading in table.signed and any(each.extremes for each in spreads if each):
            for end in ("lowest", "highest"):
                values = [round(getattr(each, end), 4) if each else None for each in spreads]
                ranges.append([_csv_cell(f"{heading} {end}"), *values])
    if table.settings:
        columns.append([_csv_cell(cell) for cell in ("settings", *table.settings)])
    text = StringIO()
    csv.writer(text).writerows(zip(*columns, *ranges, strict=True))
    return text.getvalue()


def _csv_cell(cell: Cell) -> str | float | None:
    if isinstance(cell, Spread):
        return round(cell.mean, 4)
    return csv_text(cell) if isinstance(cell, str) else cell


def csv_text(text: str) -> str:
    """A CSV cell that stays text. A spreadsheet would run a formula, quoted or not."""
    return f"'{text}" if re.match(r"\s*[=+@-]", text) else text


def as_markdown(table: Table) -> str:
    """A table as Markdown."""

    def escaped(text: str) -> str:
        # An underscore inside a word is never emphasis.
        return re.sub(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    rule = "".join("|---" if is_text else "|--:" for is_text in table.is_text()) + "|\n"
    body = "".join(map(line, table.text()))
    if notes := table.notes():
        body += f"\n{_NOTES}\n\n" + "".join(f"- {escaped(note)}\n" for note in notes)
    return f"{escaped(table.caption)}\n\n{line(table.headings)}{rule}{body}"


def as_latex(table: Table) -> str:
    """A table as a LaTeX tabular with its notes. It uses booktabs and graphicx only if loaded."""

    def escaped(text: str) -> str:
        return re.sub(r"(^|(?<=[ (]))-(?=\d)", "$-$", _one_line(text).translate(_LATEX))

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def heading(text: str, is_text: bool) -> str:
        if is_text:
            return escaped(text)
        if is_rotated:
            return rf"\rotatebox{{90}}{{{escaped(text)}}}"
        parts = [escaped(part) for part in wrap(text, _HEADING_WIDTH, break_long_words=False)]
        return r"\shortstack[r]{" + r"\\".join(parts) + "}" if len(parts) > 1 else escaped(text)

    # Turning the headings saves room only over narrow cells.
    spreads = (cell for cells in table.lines for cell in cells if isinstance(cell, Spread))
    has_deviations = any(cell.deviation is not None for cell in spreads)
    is_rotated = len(table.headings) > _MAX_HORIZONTAL_HEADINGS and not has_deviations
    notes = [rf"\par {escaped(note)}" for note in table.notes()]
    return "\n".join(
        [
            f"% {_one_line(table.caption)}",
            r"\begingroup",
            *(rf"\providecommand{{\{rule}rule}}{{\hline}}%" for rule in ("top", "mid", "bottom")),
            r"\providecommand{\rotatebox}[2]{#2}%",
            r"\setbox0=\hbox{%",  # Its width is that of the notes.
            rf"\begin{{tabular}}{{{''.join('l' if each else 'r' for each in table.is_text())}}}",
            r"\toprule",
            line(map(heading, table.headings, table.is_text())),
            r"\midrule",
            *(line(map(escaped, cells)) for cells in table.text()),
            r"\bottomrule",
            r"\end{tabular}}%",
            r"\parbox{\wd0}{\box0",
            *([rf"\smallskip\footnotesize\raggedright {_NOTES}", *notes] if notes else []),
            "\\par}%\n\\endgroup%\n",
        ]
    )


def _one_line(text: str) -> str:
    return " ".join(text.split())


FORMATS: dict[str, Callable[[Table], str]] = {"csv": as_csv, "md": as_markdown, "tex": as_latex}
