"""What a plug-in builds on. docs/plugins.md shows how."""

from .classes import ClassInfo
from .datasets import Dataset, Scene
from .plugins import options_of
from .strategies.batch import Batch
from .strategies.er import ExperienceReplay
from .strategies.method import Example
from .strategies.strategy import Strategy

__all__ = [
    "Batch",
    "ClassInfo",
    "Dataset",
    "Example",
    "ExperienceReplay",
    "Scene",
    "Strategy",
    "options_of",
]
