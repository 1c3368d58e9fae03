"""The ways of learning, by the name that the `strategy` setting gives them.

To add one that trains a network, put a subclass of Strategy in a file of gradient/, and name it
in _GRADIENT below and in settings/names.py. One without gradients implements method.py's Method,
and gets a branch in make_method, as analytic/ has. docs/plugins.md adds one from outside.
"""

import platform
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from .. import plugins
from ..errors import InputError
from ..settings import Settings
from .method import Method
from .specification import AnySpecification, SpecificationV2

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


def make_method(
    settings: Settings, specification: AnySpecification, names: Sequence[str]
) -> Method:
    """Make a method that has learned nothing. `names` are of the classes that it may learn."""
    # Imported on use: analytic needs no torch.
    if isinstance(specification, SpecificationV2):
        from .analytic.method import Analytic

        return Analytic(settings, specification)
    if settings.strategy == "analytic":
        from .analytic.v1.method import AnalyticV1

        return AnalyticV1(settings, specification)
    require_torch(settings.strategy)
    from .gradient.strategy import Strategy
    from .gradient.trainer import Trainer

    if settings.strategy in _GRADIENT:
        module, name = _GRADIENT[settings.strategy]
        kind = getattr(import_module(f".gradient.{module}", __name__), name)
    elif not issubclass(kind := plugins.load("strategy", settings.strategy), Strategy):
        raise InputError(
            f"strategy: {settings.strategy} must derive from ocl3dss_ros.extend.Strategy"
        )
    extractor = specification.make_extractor(settings.voxel_size)
    return Trainer(settings, kind(settings), extractor, names)


def require_torch(strategy: str) -> None:
    """Raise InputError, with the remedy for this machine, if a network has no torch."""
    if strategy == "analytic" or find_spec("torch"):
        return
    remedy = "run pip install '.[networks]' in the checkout"
    if platform.machine() == "aarch64":
        remedy = "install the build for your board (on a Jetson, NVIDIA's)"
    raise InputError(
        f"strategy: {strategy} trains a network, and torch is not installed: "
        f"{remedy}, or use analytic"
    )
