"""Flags derived from the settings. Their text goes to `Settings`, as a launch argument's does."""

import os
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..errors import InputError, suggestion
from ..settings import Group, Settings, names_in
from ..settings.reference import help_of

_NEGATIVE = re.compile(r"-[\d.]|-[xyz]$", re.IGNORECASE)
"""Values that argparse would take for flags, such as the axis -y and the position -1,2,3."""
_CLEARED_IF_EMPTY = ("free_classes", "class_costs", "words", "body_box")
"""Any other empty flag counts as left out, which for these would bring the model's own back."""


class Parser(ArgumentParser):
    """A parser whose errors are one line, and which never guesses a flag from its first letters."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "allow_abbrev": False})
        self.hidden: list[str] = []  # The flags that its help leaves out.

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see {self.prog} --help")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words: list[str] = []
        for word in args:
            if not _NEGATIVE.match(word) or {"--", "--ros-args"} & set(words):
                words.append(word)
            elif words and re.fullmatch(r"--[\w-]+", words[-1]):
                words[-1] += f"={word}"
            else:
                words.append(f" {word}")  # The reader of each positional argument strips it.
        options, rest = super().parse_known_args(words, namespace)
        if rest and rest[0].startswith("--"):
            flag = rest[0].partition("=")[0]
            shown = re.findall(r" (--[\w-]+)", self.format_help())
            hint = suggestion(flag, [*shown, *self.hidden], f"see {self.prog} --help")
            raise InputError(f"unknown setting '{flag}': {hint}")
        return options, rest


def path_argument(text: str) -> Path:
    """A path, without the space that `Parser` puts before one that starts like a number."""
    return Path(text.removeprefix(" ")).expanduser()


def model_argument(text: str) -> Path:
    """The path of a model that is only read. A file wins over a starter of its name."""
    from ..learner.start import start_file  # Imported on use, to keep --help quick.

    return path if os.path.isfile(path := path_argument(text)) else start_file(str(path))


def flag_of(name: str) -> str:
    """A setting's spelling on the command line."""
    return f"--{name.replace('_', '-')}"


def add_settings(
    parser: Parser,
    names: Collection[str] = Settings.model_fields,
    *,
    hidden: Collection[str] = (),
    about: Mapping[str, str] = {},
) -> None:
    """Add a flag for each setting. `hidden` ones get no help, and `about` replaces it."""
    parser.hidden = [flag_of(name) for name in hidden]
    for group in Group:
        section = parser.add_argument_group(group.title)
        for name in (name for name in names_in(group) if name in names):
            is_switch = Settings.model_fields[name].annotation is bool
            form: dict[str, Any] = {"nargs": "?", "const": "true"} if is_switch else {}
            text = (about.get(name) or help_of(name)).replace("%", "%%")
            section.add_argument(
                flag_of(name),
                default=SUPPRESS,
                metavar="true|false" if is_switch else "VALUE",
                help=SUPPRESS if name in hidden else text,
                **form,
            )


def add_allow_plugins(parser: Parser) -> None:
    """Add the flag --allow-plugins."""
    parser.add_argument(
        "--allow-plugins",
        action="store_true",
        help="Import the strategy or backbone that a checkpoint names. That runs its code.",
    )


def refuse_driven_class(parser: Parser) -> None:
    """Answer --driven-class with the command that has it."""

    def refuse(_: str) -> NoReturn:
        raise ArgumentTypeError(
            "first teach the model by ocl3dss learn DATA --checkpoint MODEL --driven-class NAME"
        )

    parser.add_argument("--driven-class", type=refuse, default=SUPPRESS, help=SUPPRESS)


def add_bin_width(parser: Parser) -> None:
    """Add the flag --bin-width."""

    def width(text: str) -> int:
        if not (text.isdecimal() and 3 <= int(text) <= 1024):
            raise ArgumentTypeError(f"give 3 to 1024 values a point, not {text}")
        return int(text)

    parser.add_argument(
        "--bin-width",
        type=width,
        metavar="N",
        help="The float32 values a point in .bin files: x, y, z, intensity, and any others. "
        "Default: 4, and 5 for .pcd.bin.",
    )


def given_flags(
    options: Namespace, names: Sequence[str] = (*Settings.model_fields,)
) -> dict[str, Any]:
    """The settings among `names` that the command line gives, as text."""
    given = {name: value for name, value in vars(options).items() if name in names}
    return given | {name: "null" for name in _CLEARED_IF_EMPTY if given.get(name) == ""}
