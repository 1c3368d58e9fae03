"""ocl3dss merge"""

import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .flags import path_argument
from .text import columns, counted, escaped, print_lines

if TYPE_CHECKING:
    from ..learner.merging import MergeOutcome

logger = logging.getLogger(__name__)


def add_to(commands: Any) -> None:
    """Add the command `merge`."""
    about = "Make one model from several, with classes matched by name."
    parser = commands.add_parser(
        "merge", help=about, description=about, usage="%(prog)s MODEL MODEL... --output PATH"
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
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    from ..learner.merging import merge_models  # Imported on use, to keep --help quick.

    if options.output.endswith("/"):
        raise InputError(f"output: {options.output} names a folder: give a file")
    output = path_argument(options.output)
    outcome = merge_models(options.models, output)
    print_lines(_lines(outcome, options.models, output))
    for names in outcome.similar_names:
        logger.warning(
            "warning: '%s' and '%s' stay two classes, but look like one that is spelled "
            "differently: if so, forget one, and teach it under the other name",
            *map(escaped, names),
        )
    return 0


def _lines(outcome: "MergeOutcome", models: Sequence[Path], output: Path) -> Iterator[str]:
    classes = outcome.table.of_id
    rows = [(n, entry.name, "yes" if entry.is_learned else "no") for n, entry in classes.items()]
    count = counted(len(rows), "class", "classes")
    yield f"Merged {len(models)} models into {output}, which has {count}."
    if rows:
        yield from columns([("id", "name", "learned"), *rows])
    for model, ids in zip(models[1:], outcome.new_ids, strict=True):
        yield ""
        if changed := [(f"{a} -> {b}", classes[b].name) for a, b in ids.items() if a != b]:
            yield f"These ids change for the users of {model}:"
            yield from columns(changed)
        else:
            yield f"No id changes for the users of {model}."
