"""The ways of learning, by the name that the `strategy` setting gives them."""

from importlib import import_module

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


def make_method(settings: Settings) -> Method:
    # Imported on use: analytic needs no torch, and the networks need no descriptors.
    if settings.strategy == "analytic":
        from .analytic import Analytic

        return Analytic(settings)
    from .trainer import Trainer

    module, name = _GRADIENT[settings.strategy]
    return Trainer(settings, getattr(import_module(f".{module}", __name__), name)(settings))
