"""Flags derived from the settings. Their text goes to `Settings`, as a launch argument's does."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from ..errors import InputError, suggestion
from ..settings import Settings
from ..settings.reference import describe


class Parser(ArgumentParser):
    """Its errors are one line, and a flag is never guessed from its first letters."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "allow_abbrev": False})

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see {self.prog} --help")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, rest = super().parse_known_args(args, namespace)
        if rest and rest[0].startswith("--"):
            flag = rest[0].partition("=")[0]
            hint = suggestion(flag, self._option_string_actions, f"see {self.prog} --help")
            raise InputError(f"unknown setting '{flag}': {hint}")
        return options, rest


def add_settings(parser: ArgumentParser, names: Iterable[str] = Settings.model_fields) -> None:
    group = parser.add_argument_group("settings")
    for name in names:
        is_switch = Settings.model_fields[name].annotation is bool
        form: dict[str, Any] = {"nargs": "?", "const": "true"} if is_switch else {}
        group.add_argument(
            f"--{name.replace('_', '-')}",
            default=SUPPRESS,
            metavar="true|false" if is_switch else "VALUE",
            help=describe(name).replace("%", "%%"),
            **form,
        )


def given_flags(
    options: Namespace, names: Sequence[str] = (*Settings.model_fields,)
) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name in names}
