"""The ways of learning, by the name that the `strategy` setting gives them."""

from collections.abc import Sequence
from importlib import import_module

from .. import plugins
from ..errors import InputError
from ..optional import require_torch
from ..settings import Settings
from .method import Method

_GRADIENT = {
    "ft": ("ft", "FineTuning"),
    "joint": ("ft", "FineTuning"),  # It differs in its stream, which has every label.
    "er": ("er", "ExperienceReplay"),
    "partial_er": ("partial_er", "PartialReplay"),
    "mas": ("mas", "MemoryAwareSynapses"),
    "lwf": ("lwf", "LearningWithoutForgetting"),
    "yang": ("yang", "Yang"),
    "lg_clip": ("lg_clip", "LanguageGuidance"),
    "er_lg_clip": ("er_lg_clip", "ReplayWithLanguage"),
}


def make_method(settings: Settings, names: Sequence[str] = ()) -> Method:
    """`names` are those of the classes that it may come to learn."""
    # Imported on use: analytic needs no torch, and the networks need no descriptors.
    if settings.strategy == "analytic":
        from .analytic import Analytic

        return Analytic(settings)
    require_torch(settings.strategy)
    from .strategy import Strategy
    from .trainer import Trainer

    if settings.strategy not in _GRADIENT:
        kind = plugins.load("strategy", settings.strategy)
        if not issubclass(kind, Strategy):
            raise InputError(
                f"strategy: {settings.strategy} must derive from ocl3dss_ros.extend.Strategy"
            )
        return Trainer(settings, kind(settings), names)
    module, name = _GRADIENT[settings.strategy]
    return Trainer(settings, getattr(import_module(f".{module}", __name__), name)(settings), names)
