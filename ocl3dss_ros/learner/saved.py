"""The one way to open a model's file. It builds no method, and imports no plug-in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import plugins
from ..errors import InputError
from ..io import checkpoint
from ..methods.method import State
from ..methods.specification import AnySpecification, saved_specification
from ..settings import Scope, Settings, names_in
from .class_table import ClassTable


class SavedModel(NamedTuple):
    """What a learner is built from. `state` is the whole file's, in today's format."""

    path: Path
    format: int  # That of the file.
    settings: Settings
    specification: AnySpecification
    table: ClassTable
    state: State

    @property
    def plugins(self) -> dict[str, str]:
        """The plug-ins that the model cannot do without, by their settings."""
        return plugins.of_the_model(self.state["settings"])

    def with_settings(self, changes: Mapping[str, Any]) -> "SavedModel":
        """The model with other values of settings that leave it as it is."""
        changeable = names_in(Scope.USE, Scope.MACHINE, Scope.PROCESS)
        if fixed := set(changes) - set(changeable):
            raise InputError(
                f"{min(fixed)} cannot change in a saved learner: only {', '.join(changeable)} can"
            )
        return self._replace(settings=_settings(self.state["settings"], changes))


def read_model(path: str | Path) -> SavedModel:
    """Read a checkpoint of any release, or say why it cannot be used."""
    path = Path(path).expanduser()
    state, file_format = checkpoint.read_with_format(path)
    if "method" not in state:
        raise InputError(f"checkpoint: {path} holds no learner: give one that a learner saved")
    try:
        specification = saved_specification(state)
    except ValueError:
        raise InputError(
            f"checkpoint: {path} has features or a decision rule that this release lacks: "
            "upgrade ocl3dss_ros"
        ) from None
    settings = _settings(state["settings"], {})
    return SavedModel(path, file_format, settings, specification, ClassTable.restored(state), state)


def _settings(saved: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """The file has the class table, so the settings that once named it are not checked again.

    A data set's plug-in may be gone, and old files may have two spellings of one name.
    """
    unchecked = {} if "classes" in changes else {"classes": saved["classes"]}
    if "dataset" in plugins.named_in(saved) and not changes.get("classes"):
        unchecked["dataset"] = saved["dataset"]
    values = {**saved, **changes, **dict.fromkeys(unchecked)}
    return Settings(**values).model_copy(update=unchecked)
