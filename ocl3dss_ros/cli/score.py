"""ocl3dss score"""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..settings import Settings, explicit_values
from .flags import add_allow_plugins, add_settings, given_flags, model_argument, path_argument
from .segment import INPUT_HELP
from .text import columns, print_lines

_DATA_SETTINGS = (
    *("dataset", "classes", "val_split", "val_scenes", "label_field"),
    *("topic", "up", "min_range", "body_box", "deskew"),
    *("fixed_frame", "odom_topic", "body_frame"),
)
_HIDDEN = ("train_split", "label_wait", "options")
_HARDWARE = ("device", "engine", "precision", "threads")
_ABOUT = {
    **INPUT_HELP,
    "config": "A YAML file of settings, of which those of the data and the hardware are read.",
    "dataset": "The data set that DATA is, such as semantickitti19 or s3dis. street and rooms "
    "need no DATA. Default: SemanticKITTI's nine classes for .bin files, or else what DATA names.",
    "classes": "Names for the ids 0, 1, ... of labels, where DATA has none: a comma list.",
    "val_split": "The data set's sequences or areas: a comma list or a file. Default: the usual.",
    "label_field": "The clouds' field with the labels. Default: a bag's topic labels, or label.",
    "topic": "For a bag, as a comma list. Default: points, or the only cloud topic.",
}


def add_to(commands: Any) -> None:
    """Add the command `score`."""
    about = "Score a saved model on labelled clouds, alone or against another."
    parser = commands.add_parser(
        "score",
        help=about,
        description=about,
        usage="%(prog)s MODEL DATA... [--against MODEL] [--output FILE] [--SETTING VALUE ...]",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="A checkpoint, or street, field or indoor. It is only read."
    )
    data = parser.add_argument(
        "sources",
        metavar="DATA",
        nargs="+",
        type=path_argument,
        help="Bags, files or folders, as for learn. A data set gives its validation split.",
    )
    data.required = False  # With nargs="*", no DATA could follow a flag.
    parser.add_argument("--against", metavar="MODEL", help="An earlier model to compare it with.")
    parser.add_argument(
        "--output",
        action="append",
        default=[],
        type=path_argument,
        metavar="FILE",
        help="Also write the scores as .json, or a report as .html. Give it twice for both.",
    )
    add_allow_plugins(parser)
    names = ("config", *_DATA_SETTINGS, *_HIDDEN, *_HARDWARE)
    add_settings(parser, names, hidden=_HIDDEN, about=_ABOUT)
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> int:
    from ..benchmark.score import NamedModel, score_models  # Imported on use, to keep --help quick.
    from ..learner import Learner
    from ..reports.score import require_output, write_scores

    given = explicit_values(given_flags(options))
    of_data = {name: given[name] for name in (*_DATA_SETTINGS, *_HIDDEN) if name in given}
    hardware = {name: given[name] for name in _HARDWARE if name in given}
    sources = options.sources or [_source_in(given)]
    for path in options.output:
        require_output(path)
    models = []
    for name in (text for text in (options.model, options.against) if text is not None):
        file = model_argument(name)
        learner = Learner.load(file, allow_plugins=options.allow_plugins, **hardware)
        models.append(NamedModel(name.strip(), learner))
    scores, view = score_models(models, sources, of_data)
    print_lines(_lines(scores))
    for path in options.output:
        write_scores(path, scores, view)
        print_lines([f"Wrote {path}"])
    return 0


def _source_in(given: Mapping[str, Any]) -> Path | None:
    """Without DATA: what a `config` file names, or None for a data set that has no files."""
    if not given.keys() & {"dataset", "data"}:
        raise InputError("give the labelled DATA to score on, or --dataset street or rooms")
    return Settings(data=given.get("data")).data


def _lines(scores: Mapping[str, Any]) -> Iterator[str]:
    from ..reports.score import notes_of, score_tables, summary_of

    for table in score_tables(scores).values():
        cells = zip(table.headings, *table.text(), strict=True)
        aligned = [
            column if is_text else [cell.rjust(max(map(len, column))) for cell in column]
            for column, is_text in zip(cells, table.is_text(), strict=True)
        ]
        yield from (f"{table.caption}:", *columns(zip(*aligned, strict=True)), "")
    if notes := [*notes_of(scores)]:
        yield from (*notes, "")
    yield from summary_of(scores)
