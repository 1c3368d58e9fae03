"""ocl3dss info"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .flags import model_argument
from .text import columns, counted, print_lines

if TYPE_CHECKING:
    from ..learner.summary import ClassSummary, ModelSummary

_EXACT_SCANS = 100
"""Version 2 infers their number from its samples, which beyond this gives an estimate."""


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
    from ..learner.summary import summarise  # Imported on use, to keep --help quick.

    print_lines(_lines(options.model, summarise(options.model), options.clicks))
    return 0


def _lines(path: Path, model: "ModelSummary", lists_clicks: bool) -> Iterator[str]:
    from rich.filesize import decimal

    strategy = model.settings["strategy"]
    kind = strategy if strategy == "analytic" else f"network ({strategy})"
    yield f"File:  {path}, format {model.format}, {decimal(model.size)}"
    yield f"Model: {kind}, version {model.version}"
    if strategy == "analytic" and (backbone := model.settings["backbone"]) != "geometric":
        beside = model.settings.get("with_descriptors", True)
        read = "beside the geometric descriptors" if beside else "alone"
        yield f"It reads the features of the frozen backbone {backbone}, {read}."
    if strategy == "analytic" and model.version == 1:
        yield "It comes from release 0.1.0, and works as it did, but cannot be merged."
    yield ""
    yield from _classes(model)
    yield ""
    yield "Settings:"
    yield from columns(
        (name, str(value).lower() if isinstance(value, bool) else value)
        for name, value in model.settings.items()
    )
    if lists_clicks:
        yield ""
        yield f"Clicks: {len(model.clicks):,}"
        yield from (f"  {click}" for click in model.clicks)


def _classes(model: "ModelSummary") -> Iterator[str]:
    classes = model.classes
    yield f"Classes: {sum(each.is_learned for each in classes):,} learned of {len(classes):,}"
    heading = "channels" if any(each.channels for each in classes) else ""
    rows: list[tuple[object, ...]] = [("id", "name", "learned", "taught by", heading)]
    for each in classes:
        learned, taught = "yes" if each.is_learned else "no", _taught_by(each, model.version)
        rows.append((each.id, each.name, learned, taught, ", ".join(each.channels)))
    if classes:
        yield from columns(rows)
    if model.forgotten:
        yield f"  Forgotten ids, never used again: {', '.join(map(str, model.forgotten))}"


def _taught_by(summary: "ClassSummary", version: int) -> str:
    parts = [counted(summary.clicks, "click")] if summary.clicks else []
    if summary.scans is None:
        parts.append("labels")
    elif summary.scans:
        is_estimate = version > 1 and summary.scans > _EXACT_SCANS
        parts.append("about " * is_estimate + counted(summary.scans, "scan"))
    if summary.images:
        parts.append("about " * (summary.images > _EXACT_SCANS) + counted(summary.images, "image"))
    if summary.has_start:
        parts.append("its start")
    if summary.waiting:
        parts.append(f"{counted(summary.waiting, 'scan')} waiting")
    return ", ".join(parts) or "-"
