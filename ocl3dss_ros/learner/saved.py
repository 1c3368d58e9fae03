"""The one way to open a model's file. It builds no method, and imports no plug-in."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import plugins
from ..errors import InputError
from ..io import checkpoint
from ..methods.method import State
from ..methods.specification import AnySpecification, saved_specification
from ..settings import Scope, Settings, names_in
from . import marks
from .class_table import ClassTable
from .clicks import saved_clicks
from .content import content_id
from .facts import facts_of
from .journal import Facts, Journal


class SavedModel(NamedTuple):
    """What a learner is built from. `state` is the whole file's, in today's format."""

    path: Path
    format: int  # That of the file.
    settings: Settings
    specification: AnySpecification
    table: ClassTable
    journal: Journal
    state: State
    overridden: ClassTable | None = None  # The file's table after settings that are no edits.

    @property
    def plugins(self) -> dict[str, str]:
        """The plug-ins that the model cannot do without, by their settings."""
        return plugins.of_the_model(self.state["settings"])

    @property
    def content_id(self) -> str:
        return content_id(self.state)

    @property
    def source_headers(self) -> list[State]:
        """The method's record of each click and other source. Version 1 has none."""
        if self.specification.version == 1:
            return []
        return [*self.state["method"]["sources"], *self.state["method"]["clicks"]]

    def facts(self) -> Facts:
        """Those from which the journal goes on. What differs from them is an edit."""
        class_ids = {click.uid: click.class_id for click in saved_clicks(self.state)}
        class_ids |= {each["uid"]: each["class_id"] for each in self.source_headers if each["uid"]}
        in_file = facts_of(ClassTable.restored(self.state), class_ids, self.journal)
        if not self.overridden:
            return in_file
        # Where no robot has set anything yet, even a standing flag has a say.
        now = facts_of(self.overridden, class_ids, self.journal)
        return {
            key: (now if self.journal.latest(key) else in_file)[key]
            for key in in_file
            if key in now
        }

    def with_settings(
        self, changes: Mapping[str, Any], standing: Collection[str] = ()
    ) -> "SavedModel":
        """The model with other values of settings that leave it as it is.

        Marks and words in `standing` are one robot's own, which no merge passes on to others.
        """
        changeable = names_in(Scope.USE, Scope.MACHINE, Scope.PROCESS)
        if fixed := set(changes) - set(changeable):
            raise InputError(
                f"{min(fixed)} cannot change in a saved learner: only {', '.join(changeable)} can"
            )
        settings = _settings(self.state["settings"], changes)
        given = {name: getattr(settings, name) for name in changes}
        given = marks.following_renames(given, self.table, self.journal)
        table = marks.with_settings(self.table, given)
        overridden = marks.with_settings(self.table, {n: given[n] for n in given if n in standing})
        return self._replace(
            settings=_with_marks(settings, table), table=table, overridden=overridden
        )


def read_model(path: str | Path) -> SavedModel:
    """Read a checkpoint of any release, or say why it cannot be used."""
    path = Path(path).expanduser()
    state, file_format = checkpoint.read_with_format(path)
    return model_of(state, path, file_format)


def model_of(state: State, path: Path, file_format: int) -> SavedModel:
    """The model in a state that came from that file."""
    if "journal" not in state:
        raise InputError(f"checkpoint: {path} holds no learner: give one that a release saved")
    try:
        specification = saved_specification(state)
    except ValueError:
        raise InputError(
            f"checkpoint: {path} has features or a decision rule that this release lacks: "
            "upgrade ocl3dss_ros"
        ) from None
    table = ClassTable.restored(state)
    settings = _with_marks(_settings(state["settings"], {}), table)
    journal = Journal.restored(state)
    model = SavedModel(path, file_format, settings, specification, table, journal, state)
    if not journal.edits:  # Nobody knows who made what it has, or when.
        journal.record({}, model.facts(), robot="")
    return model


def _with_marks(settings: Settings, table: ClassTable) -> Settings:
    values = {name: value or None for name, value in marks.as_settings(table).items()}
    return settings.model_copy(update=values)


def _settings(saved: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """The file has the class table, so the settings that once named it are not checked again.

    A data set's plug-in may be gone, and old files may have two spellings of one name.
    """
    unchecked = {} if "classes" in changes else {"classes": saved["classes"]}
    if "dataset" in plugins.named_in(saved) and not changes.get("classes"):
        unchecked["dataset"] = saved["dataset"]
    values = {**saved, **changes, **dict.fromkeys(unchecked)}
    return Settings(**values).model_copy(update=unchecked)
