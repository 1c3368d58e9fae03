"""The commands that change a saved model in place: unlearn and upgrade."""

from argparse import Namespace
from typing import Any

from .flags import add_allow_plugins, path_argument
from .text import print_lines

_KEPT = "What it was until now is kept as revision {}, which ocl3dss restore brings back."


def add_to(commands: Any) -> None:
    """Add these commands."""
    about = "Take back the labels of one learn, or of another source."
    unlearn = commands.add_parser("unlearn", help=about, description=about)
    unlearn.set_defaults(run=_unlearn)
    about = "Move a version 2 model of analytic to version 3, without teaching it again."
    upgrade = commands.add_parser("upgrade", help=about, description=about)
    upgrade.set_defaults(run=_upgrade)
    for parser in (unlearn, upgrade):
        parser.add_argument("model", metavar="MODEL", type=path_argument, help="A checkpoint.")
        add_allow_plugins(parser)
    unlearn.add_argument(
        "data",
        metavar="SOURCE",
        nargs="+",
        type=path_argument,
        help="The DATA that learn was given, or a source that info lists.",
    )


def _unlearn(options: Namespace) -> int:
    from ..session.rewriting import unlearn  # Imported on use, to keep --help quick.

    name, revision = unlearn(options.model, options.data, options.allow_plugins)
    print_lines([f"Took {name} out of {options.model}.", _KEPT.format(revision.number)])
    return 0


def _upgrade(options: Namespace) -> int:
    from ..session.rewriting import upgrade  # Imported on use, to keep --help quick.

    if revision := upgrade(options.model, options.allow_plugins):
        print_lines([f"{options.model} is now of version 3.", _KEPT.format(revision.number)])
    else:
        print_lines([f"{options.model} is of version 3 already."])
    return 0
