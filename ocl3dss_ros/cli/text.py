"""Plain output, in which a user's text can neither start a line nor control the terminal."""

import sys
from collections.abc import Iterable, Sequence


def escaped(text: str) -> str:
    """The text, with a backslash escape for all that the terminal cannot or must not show."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def counted(count: int, one: str, many: str = "") -> str:
    """A number with its noun, as in `1 click` and `2 clicks`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def columns(rows: Iterable[Sequence[object]]) -> list[str]:
    """Indented lines with aligned cells. None is wrapped or cut, so that grep finds it."""
    from rich.cells import cell_len  # Imported on use, to keep --help quick.

    cells = [[escaped(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int) -> str:
        return "  " + cell + " " * (width - cell_len(cell))

    return ["".join(map(padded, row, widths)).rstrip() for row in cells]


def print_lines(lines: Iterable[str]) -> None:
    """Print them escaped."""
    print(*map(escaped, lines), sep="\n", flush=True)
