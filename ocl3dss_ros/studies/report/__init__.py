"""One page that compares runs and needs no other file, with its tables beside it."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from ...errors import InputError
from ...files import replacing, require_own, require_writable
from .charts import charts_of
from .clouds import pack_clouds
from .comparison import compare
from .exports import FORMATS
from .paper import against_paper
from .runs import find_runs
from .tables import tables_of

__all__ = ["require_page", "write_report"]


def require_page(page: Path) -> None:
    require_writable("output", page)
    require_own(page, b"<title>Comparison of runs</title>")


def write_report(
    folders: Sequence[Path], page: Path, after: Sequence[int] = (), failed: Sequence[str] = ()
) -> None:
    """`after` chooses the columns of the mIoU table, and `failed` names runs that are missing."""
    runs, left_out = find_runs(folders)
    comparisons = compare(runs)
    if page.name == "report.html" and (page.parent / "results.json").exists():
        raise InputError(f"output: {page} is that run's own report: choose another folder")
    if never := set(after).difference(*(comparison.steps for comparison in comparisons)):
        raise InputError(f"after: no run was scored after {min(never)}: leave it out")
    require_page(page)
    sections = []
    for number, comparison in enumerate(comparisons, 1):
        verdicts = {row.name: against_paper(row) for row in comparison.rows}
        tables = tables_of(comparison, verdicts, after)
        for name, table in tables.items():
            stem = name if len(comparisons) == 1 else f"{name}-{number}"
            for suffix, export in FORMATS.items():
                _write(page.parent / "tables" / f"{stem}.{suffix}", export(table))
        differences: dict[tuple[str, ...], list[str]] = {}
        for name, verdict in verdicts.items():
            differences.setdefault(tuple(verdict.differences), []).append(name)
        sections.append(
            {
                "comparison": comparison,
                "differences": differences,
                "tables": tables,
                "charts": charts_of(comparison),
            }
        )
    environment = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    text = environment.get_template("page.html").render(
        runs=len(runs),
        left_out=[*(f"{name} failed." for name in failed), *left_out],
        sections=sections,
        clouds=pack_clouds(comparisons),
        plotly=get_plotlyjs(),
    )
    _write(page, text)


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode(errors="replace"))
