"""ocl3dss info"""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .flags import model_argument
from .text import columns, counted, print_lines

if TYPE_CHECKING:
    from ..learner.saved import SavedModel
    from ..learner.summary import ClassSummary

_MAX_EXACT_COUNT = 100  # Version 2 infers its scans from its samples, beyond this only roughly.


def add_to(commands: Any) -> None:
    """Add the command `info`."""
    about = "Show a saved model's classes, what taught each, its settings and its format."
    parser = commands.add_parser("info", help=about, description=about)
    parser.add_argument(
        "model", metavar="MODEL", type=model_argument, help="A checkpoint, or street."
    )
    parser.add_argument("--clicks", action="store_true", help="List every click too.")
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    from ..learner.saved import read_model  # Imported on use, to keep --help quick.

    print_lines(_lines(read_model(options.model), options.clicks))
    return 0


def _lines(model: "SavedModel", lists_clicks: bool) -> Iterator[str]:
    from rich.filesize import decimal

    from ..learner.summary import click_records, shaping_settings, summarise_classes

    strategy = model.settings.strategy
    version = model.specification.version
    kind = strategy if strategy == "analytic" else f"network ({strategy})"
    yield f"File:  {model.path}, format {model.format}, {decimal(model.path.stat().st_size)}"
    yield f"Model: {kind}, version {version}"
    if strategy == "analytic" and model.settings.backbone != "geometric":
        read = "beside the geometric descriptors" if model.settings.with_descriptors else "alone"
        yield f"It reads the features of the frozen backbone {model.settings.backbone}, {read}."
    if strategy == "analytic" and version == 1:
        yield "It works as it did, but cannot be merged."
    yield ""
    yield from _classes(summarise_classes(model), version)
    if forgotten := sorted(model.table.forgotten):
        yield f"  Forgotten ids, never used again: {', '.join(map(str, forgotten))}"
    if waiting := [entry.name for entry in model.table.entries if entry.id is None]:
        yield f"  Names that wait for a first click: {', '.join(waiting)}"
    yield ""
    yield "Settings:"
    yield from columns(
        (name, str(value).lower() if isinstance(value, bool) else value)
        for name, value in shaping_settings(model).items()
    )
    if lists_clicks:
        yield ""
        clicks = click_records(model)
        yield f"Clicks: {len(clicks):,}"
        yield from (f"  {click}" for click in clicks)


def _classes(classes: list["ClassSummary"], version: int) -> Iterator[str]:
    yield f"Classes: {sum(each.is_learned for each in classes):,} learned of {len(classes):,}"
    heading = "channels" if any(each.channels for each in classes) else ""
    rows: list[tuple[object, ...]] = [("id", "name", "learned", "taught by", heading)]
    for each in classes:
        learned = "yes" if each.is_learned else "no"
        taught = _taught_by(each, version)
        rows.append((each.id, each.name, learned, taught, ", ".join(each.channels)))
    if classes:
        yield from columns(rows)


def _taught_by(summary: "ClassSummary", version: int) -> str:
    parts = [counted(summary.clicks, "click")] if summary.clicks else []
    if summary.scans is None:
        parts.append("labels")
    elif summary.scans:
        parts.append((_roughly if version > 1 else counted)(summary.scans, "scan"))
    if summary.images:
        parts.append(_roughly(summary.images, "image"))
    if summary.has_start:
        parts.append("its start")
    if summary.waiting:
        parts.append(f"{counted(summary.waiting, 'scan')} waiting")
    return ", ".join(parts) or "-"


def _roughly(count: int, noun: str) -> str:
    return f"about {counted(count, noun)}" if count > _MAX_EXACT_COUNT else counted(count, noun)
