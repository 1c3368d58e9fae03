"""The commands on saved models: info and merge."""

import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .flags import model_argument, path_argument
from .text import columns, counted, escaped, print_lines

if TYPE_CHECKING:
    from ..learner.merging import MergeOutcome
    from ..learner.saved import SavedModel
    from ..learner.summary import ClassSummary

_MAX_EXACT_COUNT = 100  # Scans are inferred from the samples, beyond this only roughly.
logger = logging.getLogger(__name__)


def add_to(commands: Any) -> None:
    """Add these commands."""
    for add in (_add_info, _add_merge):
        add(commands)


def _add_info(commands: Any) -> None:
    about = "Show a saved model's classes, what taught each, its settings and its format."
    parser = commands.add_parser("info", help=about, description=about)
    parser.add_argument(
        "model",
        metavar="MODEL",
        type=model_argument,
        help="A checkpoint, or street, field or indoor.",
    )
    parser.add_argument("--clicks", action="store_true", help="List every click too.")
    parser.set_defaults(run=_info)


def _info(options: Namespace) -> int:
    from ..learner.saved import read_model  # Imported on use, to keep --help quick.

    print_lines(_info_lines(read_model(options.model), options.clicks))
    return 0


def _info_lines(model: "SavedModel", lists_clicks: bool) -> Iterator[str]:
    from rich.filesize import decimal

    from ..learner.summary import click_records, shaping_settings, summarise_classes

    strategy = model.settings.strategy
    version = model.specification.version
    kind = strategy if strategy == "analytic" else f"network ({strategy})"
    yield f"File:  {model.path}, format {model.format}, {decimal(model.path.stat().st_size)}"
    yield f"Model: {kind}, version {version}"
    yield f"Id:    {model.content_id}"
    if model.settings.backbone == "pretrained":
        yield "It reads the features of the pretrained network, whose weights are in this file."
    elif strategy == "analytic" and model.settings.backbone != "geometric":
        read = "beside the geometric descriptors" if model.settings.with_descriptors else "alone"
        yield f"It reads the features of the frozen backbone {model.settings.backbone}, {read}."
    if strategy == "analytic" and version == 1:
        yield "It works as it did, but cannot be merged."
    if version == 2:
        yield "It works as it did. ocl3dss upgrade moves it to version 3, which forgets less."
    yield ""
    yield from _classes(summarise_classes(model), version)
    if forgotten := sorted(model.table.forgotten):
        yield f"  Forgotten ids, never used again: {', '.join(map(str, forgotten))}"
    if waiting := [entry.name for entry in model.table.entries if entry.id is None]:
        yield f"  Names that wait for a first click: {', '.join(waiting)}"
    yield from _kept_settings(model)
    yield from _makers(model)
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
        yield from (f"  {click} {maker}".rstrip() for click, maker in clicks)


def _kept_settings(model: "SavedModel") -> Iterator[str]:
    from ..learner.summary import kept_settings

    if values := kept_settings(model):
        yield ""
        yield "It keeps these, unless a start gives others:"
        yield from columns(values.items())


def _makers(model: "SavedModel") -> Iterator[str]:
    from ..learner.summary import class_makers, label_sources, robot_shares

    if makers := class_makers(model):
        yield ""
        yield "The classes were made:"
        yield from columns(makers)
    if sources := label_sources(model):
        yield ""
        yield "Sources, which unlearn takes back:"
        yield from columns((name, counted(n, "class", "classes")) for name, n in sources.items())
    if shares := robot_shares(model):
        yield ""
        yield "Robots:"
        yield from columns(
            [("name", "clicks", "classes by labels or camera", "last edit"), *shares]
        )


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
    if rough := [each for each in classes if each.free_height]:
        yield "These are not flat. Marked free, they are free up to this height:"
        yield from columns([(each.name, f"{each.free_height:.2f} m") for each in rough])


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


def _add_merge(commands: Any) -> None:
    about = "Make one model from several, with the edits of each, and classes matched by name."
    parser = commands.add_parser(
        "merge",
        help=about,
        description=about,
        usage="%(prog)s MODEL... --output PATH [--without ROBOT]",
    )
    parser.add_argument(
        "models",
        metavar="MODEL",
        nargs="+",
        type=path_argument,
        help="Checkpoints of analytic. The first keeps its ids, colours and settings.",
    )
    parser.add_argument(
        "--output", required=True, metavar="PATH", help="A new file. Nothing is overwritten."
    )
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="ROBOT",
        help="Take out what that robot has taught and edited. info lists the robots.",
    )
    parser.set_defaults(run=_merge)


def _merge(options: Namespace) -> int:
    from ..learner.merging import merge_models  # Imported on use, to keep --help quick.
    from ..recordings.checked import CheckedScans, checked_folder

    if options.output.endswith("/"):
        raise InputError(f"output: {options.output} names a folder: give a file")
    output = path_argument(options.output)
    outcome = merge_models(options.models, output, options.without)
    print_lines(_merge_lines(outcome, options.models, output))
    for conflict in outcome.conflicts:
        logger.warning("conflict: %s", escaped(conflict))
    for model in options.models:
        if not CheckedScans(model).keys <= CheckedScans(output).keys:
            folders = (escaped(str(checked_folder(each))) for each in (model, output))
            logger.warning(
                "warning: checked scans are not merged: copy those in %s to %s", *folders
            )
    for names in outcome.similar_names:
        logger.warning(
            "warning: '%s' and '%s' stay two classes, but look like one that is spelled "
            "differently: if so, rename one in its own model, and merge again",
            *map(escaped, names),
        )
    return 0


def _merge_lines(outcome: "MergeOutcome", models: Sequence[Path], output: Path) -> Iterator[str]:
    classes = outcome.model.table.of_id
    rows = [(n, entry.name, "yes" if entry.is_learned else "no") for n, entry in classes.items()]
    count = counted(len(rows), "class", "classes")
    yield f"Merged {counted(len(models), 'model')} into {output}, which has {count}."
    yield f"Its id is {outcome.model.content_id}."
    if rows:
        yield from columns([("id", "name", "learned"), *rows])
    for place, model in enumerate(models):
        ids = outcome.new_ids[place]
        if changed := [(f"{a} -> {b}", classes[b].name) for a, b in ids.items() if a != b]:
            yield from ("", f"These ids change for the users of {model}:", *columns(changed))
        elif place:
            yield from ("", f"No id changes for the users of {model}.")
        if lines := outcome.changes[place]:
            yield from ("", f"Others' edits change {model}:", *(f"  {line}" for line in lines))
