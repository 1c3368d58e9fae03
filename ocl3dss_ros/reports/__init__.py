"""The report on one run or on many: a page that needs no other file, and its tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from ..errors import InputError
from ..io.files import replacing, require_own, require_writable
from .charts import Chart, charts_of
from .clouds import pack_clouds
from .comparison import Comparison, compare
from .exports import FORMATS, Table
from .paper import against_paper
from .runs import Run, find_runs
from .tables import tables_of


class _Section(NamedTuple):
    """The part of the page on one comparison."""

    comparison: Comparison
    differences: dict[tuple[str, ...], list[str]]  # From the paper, with the rows that have them.
    tables: dict[str, Table]
    charts: dict[str, Chart]


def require_page(page: Path) -> None:
    """Refuse a place for a comparison that cannot be written, or that holds some other file."""
    require_writable("output", page)
    require_own(page, b"<title>Comparison of runs</title>")


def write_run_report(folder: Path, results: dict[str, Any]) -> None:
    """Write a run's own report.html, which is a comparison of one."""
    run = Run.model_validate({**results, "folder": folder})
    _write_page(folder / "report.html", compare([run]), own=results)


def write_report(
    folders: Sequence[Path], page: Path, after: Sequence[int] = (), failed: Sequence[str] = ()
) -> None:
    """Compare the runs in `folders`, with tables beside the page. `after` chooses mIoU columns."""
    runs, left_out = find_runs(folders)
    comparisons = compare(runs)
    if page.name == "report.html" and (page.parent / "results.json").exists():
        raise InputError(f"output: {page} is that run's own report: choose another folder")
    if never := set(after).difference(*(comparison.steps for comparison in comparisons)):
        raise InputError(f"after: no run was scored after {min(never)}: leave it out")
    require_page(page)
    left_out = [*(f"{name} failed." for name in failed), *left_out]
    sections = _write_page(page, comparisons, after, left_out=left_out)
    for number, section in enumerate(sections, 1):
        for name, table in section.tables.items():
            stem = name if len(sections) == 1 else f"{name}-{number}"
            for suffix, export in FORMATS.items():
                _write(page.parent / "tables" / f"{stem}.{suffix}", export(table))


def _write_page(
    page: Path, comparisons: Sequence[Comparison], after: Sequence[int] = (), **context: Any
) -> list[_Section]:
    """Write the page, and return the content of its sections."""
    sections = []
    for comparison in comparisons:
        verdicts = {row.name: against_paper(row) for row in comparison.rows}
        differences: dict[tuple[str, ...], list[str]] = {}
        for name, verdict in verdicts.items():
            differences.setdefault(tuple(verdict.differences), []).append(name)
        charts = charts_of(comparison, context.get("own"))
        tables = tables_of(comparison, verdicts, after)
        sections.append(_Section(comparison, differences, tables, charts))
    context |= {"sections": sections, "clouds": pack_clouds(comparisons)}
    _write(page, render("page.html", **context))
    return sections


def render(template: str, **context: Any) -> str:
    """A page from page.html, or from a template that extends it."""
    environment = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(template).render(context, plotly=get_plotlyjs())


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode(errors="replace"))
