"""The report on one run or on many: a page that needs no other file, and its tables."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from ..errors import InputError
from ..io.files import replacing, require_own, require_writable
from ..io.results import read_results
from .charts import Chart, charts_of
from .clouds import has_closed_view, pack_clouds
from .comparison import Comparison, compare
from .exports import FORMATS, Table
from .findings import findings, forgot
from .paper import against_paper
from .runs import Run, find_runs
from .tables import tables_of

_TEMPLATES = Environment(
    loader=PackageLoader(__name__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_SHARED_PLOTLY = "plotly.min.js"


class _Section(NamedTuple):
    """The part of the page on one comparison."""

    comparison: Comparison
    differences: dict[tuple[str, ...], list[str]]  # From the paper, with the rows that have them.
    tables: dict[str, Table]
    charts: dict[str, Chart]


class _Link(NamedTuple):
    """The addresses of a run's report, relative to a comparison's page."""

    own: str  # In the run's folder.
    beside: str  # Beside the comparison, where it stays within reach if that is moved alone.


def require_page(page: Path) -> None:
    """Refuse a place for a comparison that cannot be written, or that holds some other file."""
    require_writable("output", page)
    require_own(page, b"<title>Comparison of runs</title>")


def write_run_report(folder: Path, results: dict[str, Any]) -> None:
    """Write a run's own report.html, which is a comparison of one."""
    run = Run.model_validate({**results, "folder": folder})
    _write_run_page(folder / "report.html", run, results)


def what_it_forgot(folder: Path, results: dict[str, Any]) -> str:
    """The sentence of a run's own report on the classes that fell."""
    (comparison,) = compare([Run.model_validate({**results, "folder": folder})])
    return _forgetting(comparison)


def _forgetting(of_one_run: Comparison) -> str:
    (row,) = of_one_run.rows_with(of_one_run.has_open)
    return f"It {forgot(row)}."


def write_report(
    folders: Sequence[Path], page: Path, after: Sequence[int] = (), failed: Sequence[str] = ()
) -> list[str]:
    """Compare the runs in `folders`, with tables beside the page. `after` chooses mIoU columns.

    Returns the paragraphs that the page opens with.
    """
    runs, unfinished, repeats = find_runs(folders)
    comparisons = compare(runs)
    if page.name == "report.html" and (page.parent / "results.json").exists():
        raise InputError(f"output: {page} is that run's own report: choose another folder")
    if never := set(after).difference(*(comparison.steps for comparison in comparisons)):
        raise InputError(f"after: no run was scored after {min(never)}: leave it out")
    require_page(page)
    missing = [f"{name} failed." for name in failed]
    missing += [f"{folder} is not finished." for folder in unfinished]
    opening = findings(comparisons, len(missing))
    sections = _write_page(
        page,
        comparisons,
        after,
        findings=opening,
        left_out=[*missing, *repeats],
        links=_write_linked_pages(page, runs),
        # By this the page tells whether it was moved. A hash, as a page may be passed on.
        place=hashlib.sha256(os.fsencode(page.resolve())).hexdigest(),
    )
    for number, section in enumerate(sections, 1):
        for name, table in section.tables.items():
            stem = name if len(sections) == 1 else f"{name}-{number}"
            for suffix, export in FORMATS.items():
                write_text(page.parent / "tables" / f"{stem}.{suffix}", export(table))
    return opening


def _write_linked_pages(page: Path, runs: Sequence[Run]) -> dict[Path, _Link]:
    """Write each run's report beside a comparison's page. Returns the links by the run's folder."""
    home = page.resolve().parent
    folder = home / f"{page.stem}_runs"
    files = [folder / f"{number}.html" for number in range(1, len(runs) + 1)]
    earlier = [file for file in folder.glob("*.html") if file.stem.isdecimal()]
    for file in earlier:
        require_own(file, b"<h2>IoU of each class after each task</h2>")
    for file in set(earlier) - set(files):
        file.unlink()
    write_text(folder / _SHARED_PLOTLY, get_plotlyjs())
    links = {}
    for run, file in zip(runs, files, strict=True):
        _write_run_page(file, run, read_results(run.folder), plotly_file=_SHARED_PLOTLY)
        own = run.folder.resolve() / "report.html"
        # The page that came with a closed scene shows it beside open scores.
        if not own.is_file() or has_closed_view(run):
            own = file
        links[run.folder] = _Link(_address(own, home), _address(file, home))
    return links


def _address(file: Path, start: Path) -> str:
    return quote(os.fsencode(os.path.relpath(file, start)))


def _write_run_page(page: Path, run: Run, results: dict[str, Any], **context: Any) -> None:
    (comparison,) = compare([run])
    _write_page(page, [comparison], own=results, forgotten=_forgetting(comparison), **context)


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
    write_text(page, render("page.html", **context))
    return sections


def render(template: str, **context: Any) -> str:
    """A page from page.html, or from a template that extends it."""
    return _TEMPLATES.get_template(template).render(context, plotly=get_plotlyjs)


def write_text(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    with replacing(path) as partial:
        partial.write_bytes(text.encode(errors="replace"))
