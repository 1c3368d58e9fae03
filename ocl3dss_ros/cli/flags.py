"""Flags derived from the settings. Their text goes to `Settings`, as a launch argument's does."""

import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

from ..errors import InputError, suggestion
from ..settings import Settings
from ..settings.groups import GROUPS
from ..settings.reference import describe


class Parser(ArgumentParser):
    """Its errors are one line, and a flag is never guessed from its first letters."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "allow_abbrev": False})
        # Or argparse would take the axis -y and the position -1,2,3 for flags.
        self._negative_number_matcher = re.compile(r"-[\d.]|-[xyz]$", re.IGNORECASE)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see {self.prog} --help")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, rest = super().parse_known_args(args, namespace)
        if rest and rest[0].startswith("--"):
            flag = rest[0].partition("=")[0]
            hint = suggestion(flag, self._option_string_actions, f"see {self.prog} --help")
            raise InputError(f"unknown setting '{flag}': {hint}")
        return options, rest


def add_settings(
    parser: ArgumentParser,
    names: Collection[str] = Settings.model_fields,
    *,
    hidden: Collection[str] = (),
    about: Mapping[str, str] = {},
) -> None:
    """`hidden` ones are accepted though the command has no use for them. `about` replaces help."""
    for title, members in GROUPS.items():
        group = parser.add_argument_group(title)
        for name in (name for name in members if name in names):
            is_switch = Settings.model_fields[name].annotation is bool
            form: dict[str, Any] = {"nargs": "?", "const": "true"} if is_switch else {}
            text = (about.get(name) or describe(name)).replace("%", "%%")
            group.add_argument(
                f"--{name.replace('_', '-')}",
                default=SUPPRESS,
                metavar="true|false" if is_switch else "VALUE",
                help=SUPPRESS if name in hidden else text,
                **form,
            )


def given_flags(
    options: Namespace, names: Sequence[str] = (*Settings.model_fields,)
) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name in names}
