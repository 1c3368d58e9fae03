"""How a setting is declared: with its group, and with a scope that says when it may change."""

from enum import Enum
from typing import Any

from pydantic import Field


class Scope(Enum):
    """What a setting belongs to. All but the first may change in a saved model."""

    MODEL = "model"  # It shapes what is learned.
    USE = "use"
    """It is about the model's use. A saved model keeps its value unless another is given."""
    MACHINE = "machine"  # It suits the machine, so the live node never takes it from a checkpoint.
    PROCESS = "process"
    """Likewise, and it changes no score, so an interrupted benchmark may go on with another."""


class Group(Enum):
    """A heading of the reference and of --help. Calling it declares a setting under it."""

    GENERAL = "general", Scope.MODEL
    DATA = "data", Scope.MODEL
    PROTOCOL = "protocol", Scope.MODEL
    RUN = "run", Scope.PROCESS
    LIVE = "input and output", Scope.PROCESS
    ROBOT = "robot", Scope.PROCESS
    CAMERA = "camera", Scope.PROCESS
    MODEL = "model", Scope.MODEL
    NETWORK = "networks", Scope.MODEL
    HARDWARE = "hardware", Scope.MACHINE

    def __init__(self, title: str, scope: Scope) -> None:
        self.title, self.scope = title, scope

    def __call__(self, default: Any, about: str, scope: Scope | None = None, **limits: Any) -> Any:
        tags = {"group": self.name, "scope": (scope or self.scope).name}
        return Field(default, description=about, json_schema_extra={**tags}, **limits)
