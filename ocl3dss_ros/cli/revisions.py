"""The commands on a model's revisions: revisions and restore."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .flags import path_argument
from .text import columns, print_lines

_HEADINGS = "N", "time", "model", "classes", "clicks", "kept before", "file"


def add_to(commands: Any) -> None:
    """Add these commands."""
    about = "List the earlier states of a model that it can go back to."
    listing = commands.add_parser("revisions", help=about, description=about)
    listing.set_defaults(run=_list)
    about = "Take a model back to one of its revisions. What it is now is kept as another."
    restore = commands.add_parser("restore", help=about, description=about)
    restore.set_defaults(run=_restore)
    for parser in (listing, restore):
        parser.add_argument("model", metavar="MODEL", type=path_argument, help="A checkpoint.")
    restore.add_argument(
        "number", metavar="N", nargs="?", type=_number, help="The revision. Default: the newest."
    )


def _number(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise ArgumentTypeError(f"'{text.strip()}' is not a revision's number")
    return int(text)


def _list(options: Namespace) -> int:
    from ..learner.journal import local_time  # Imported on use, to keep --help quick.
    from ..learner.saved import read_model
    from ..session.revisions import Revisions

    store = Revisions(options.model.resolve())
    revisions = store.all()
    if not revisions:
        read_model(options.model)  # A mistyped name is an error.
        print_lines([f"{options.model} has no revision yet."])
        return 0
    rows: list[tuple[object, ...]] = [_HEADINGS]
    for number, time, cause, path in revisions:
        rows.append((number, local_time(time), *_summary(path), cause, path.name))
    rows.append(("now", "", *_summary(options.model), "", ""))
    print_lines([f"The revisions of {options.model} are in {store.folder}:", *columns(rows)])
    return 0


def _summary(path: Path) -> tuple[object, object, object]:
    from ..learner.saved import read_model

    try:
        model = read_model(path)
    except InputError:
        return "unreadable" if path.exists() else "missing", "", ""
    return model.content_id, len(model.table.learned), len(model.state["clicks"])


def _restore(options: Namespace) -> int:
    from ..session.restoring import restore  # Imported on use, to keep --help quick.

    revision, content_id, kept, changed_ids = restore(options.model, options.number)
    lines = [f"{options.model} is model {content_id} again, as it was before: {revision.cause}"]
    lines += [f"  {change}" for change in changed_ids]
    if kept:
        lines.append(f"What it was until now is kept as revision {kept.number}.")
    print_lines(lines)
    return 0
