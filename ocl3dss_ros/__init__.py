"""Online continual 3D semantic segmentation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

if TYPE_CHECKING:
    from .core.scan import OTHER, UNLABELLED, Prediction, Scan
    from .errors import InputError
    from .learner import Learner
    from .pipeline import Pipeline
    from .result import Result
    from .settings import Settings

__all__ = [
    "OTHER",
    "UNLABELLED",
    "InputError",
    "Learner",
    "Pipeline",
    "Prediction",
    "Result",
    "Scan",
    "Settings",
]

_HOMES = {
    "InputError": "errors",
    "Learner": "learner",
    "Pipeline": "pipeline",
    "Result": "result",
    "Settings": "settings",
}


def __getattr__(name: str) -> Any:
    # Imported on use, so that the player, the evaluator and --help never pay for torch.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES.get(name, 'core.scan')}", __name__), name)
