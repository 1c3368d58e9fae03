"""The settings that name classes, held against the classes that there are."""

from collections.abc import Sequence

from ..core.classes import ClassInfo, find_class, name_key
from ..errors import suggestion
from ..settings import Settings, comma_list
from ..settings.robot import costs_by_name


def unknown_names(settings: Settings, table: Sequence[ClassInfo]) -> dict[tuple[str, str], str]:
    """A warning for each name that is no class, by its setting and that name."""
    found = {}
    for setting, name in _names(settings):
        if find_class(table, name) is None:
            hint = suggestion(name, (info.name for info in table), "teach it, or mend the name")
            effect = "frees" if setting == "free_classes" else "costs"
            found[setting, name] = (
                f"{setting}: '{name}' is no class, so it {effect} nothing: {hint}"
            )
    return found


class Renaming:
    """A class keeps its part in the settings under a new name.

    It also takes a part that waited for that name, and leaves it when it gets its old name back.
    """

    def __init__(self) -> None:
        self._taken: dict[tuple[str, str], set[str]] = {}

    def __call__(self, settings: Settings, old: str, new: str) -> Settings:
        way = name_key(old), name_key(new)
        values = _renamed(settings, old, new)
        for setting in self._taken.pop(way[::-1], ()):
            del values[setting]
        self._taken[way] = _naming(settings, new) - _naming(settings, old)
        return settings.model_copy(update=values)


def _names(settings: Settings) -> list[tuple[str, str]]:
    """Each name in the settings that decide the obstacles, after its setting."""
    named = [("free_classes", name) for name in comma_list(settings.free_classes or "")]
    return named + [("class_costs", name) for name in costs_by_name(settings.class_costs or "")]


def _naming(settings: Settings, wanted: str) -> set[str]:
    return {setting for setting, name in _names(settings) if name_key(name) == name_key(wanted)}


def _renamed(settings: Settings, old: str, new: str) -> dict[str, str | None]:
    def renamed(name: str) -> str:
        return new if name_key(name) == name_key(old) else name

    # A cost that waited for a class of the new name gives way to this class's own.
    given = sorted(
        costs_by_name(settings.class_costs or "").items(), key=lambda c: renamed(c[0]) != c[0]
    )
    costs = {name_key(renamed(name)): (renamed(name), cost) for name, cost in given}.values()
    values = {
        "teach_class": renamed(settings.teach_class or ""),
        "free_classes": ",".join(map(renamed, comma_list(settings.free_classes or ""))),
        "class_costs": ",".join(f"{name}={cost}" for name, cost in costs),
    }
    return {name: value or None for name, value in values.items()}
