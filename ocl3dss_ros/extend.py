"""The public names that plug-ins, and the built-in strategies, build on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.classes import ClassInfo
from .core.scan import OTHER, UNANNOTATED, UNLABELLED, Scan, keep_points
from .core.seeds import keyed_rng
from .datasets import Dataset, Scene
from .methods.classifier import Classifier
from .methods.method import Example
from .plugins import options_of
from .settings import Settings

if TYPE_CHECKING:
    from .methods.gradient import losses
    from .methods.gradient.batch import Batch
    from .methods.gradient.er import ExperienceReplay
    from .methods.gradient.strategy import Strategy, WithTeacher
    from .networks.network import Network

__all__ = [
    "OTHER",
    "UNANNOTATED",
    "UNLABELLED",
    "Batch",
    "ClassInfo",
    "Classifier",
    "Dataset",
    "Example",
    "ExperienceReplay",
    "Network",
    "Scan",
    "Scene",
    "Settings",
    "Strategy",
    "WithTeacher",
    "keep_points",
    "keyed_rng",
    "losses",
    "options_of",
]

_WITH_TORCH = {
    "Batch": "methods.gradient.batch",
    "ExperienceReplay": "methods.gradient.er",
    "Network": "networks.network",
    "Strategy": "methods.gradient.strategy",
    "WithTeacher": "methods.gradient.strategy",
    "losses": "methods.gradient.strategy",
}


def __getattr__(name: str) -> Any:
    # Imported on use, so that a data set or a classifier needs no torch.
    if name not in _WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_WITH_TORCH[name]}", __package__), name)
