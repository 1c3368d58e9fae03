"""The settings that name classes, held against the classes that there are."""

from collections.abc import Sequence

from ..core.classes import ClassInfo, find_class, name_key
from ..errors import suggestion
from ..settings import Settings, comma_list
from ..settings.robot import costs_by_name


def unknown_names(settings: Settings, table: Sequence[ClassInfo]) -> dict[tuple[str, str], str]:
    """A warning for each name that is no class, by its setting and that name."""
    named = [("free_classes", name) for name in comma_list(settings.free_classes or "")]
    named += [("class_costs", name) for name in costs_by_name(settings.class_costs or "")]
    found = {}
    for setting, name in named:
        if find_class(table, name) is None:
            hint = suggestion(name, (info.name for info in table), "teach it, or mend the name")
            effect = "frees" if setting == "free_classes" else "costs"
            found[setting, name] = (
                f"{setting}: '{name}' is no class, so it {effect} nothing: {hint}"
            )
    return found


def with_class_renamed(settings: Settings, old: str, new: str) -> Settings:
    """The settings, in which a class keeps its part under its new name."""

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
    return settings.model_copy(update={name: value or None for name, value in values.items()})
