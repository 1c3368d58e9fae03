"""The ways of learning, by the name that the `strategy` setting gives them.

To add one that trains a network, put a subclass of Strategy in a file of strategies/, and name it
in _GRADIENT below and in settings/names.py. One without gradients implements method.py's Method,
and gets a branch in make_method, as analytic/ has. docs/how-to/plugin.md adds one from outside.
"""

import platform
import re
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from .. import plugins
from ..errors import InputError
from ..features.extractor import Extractor
from ..settings import Settings
from ..settings.names import BUILT_IN, WITHOUT_TORCH
from .classifier import Classifier, ClassifierMethod
from .method import Method
from .specification import AnySpecification, WithSamples

_GRADIENT = {
    "ft": ("strategies.ft", "FineTuning"),
    "joint": ("strategies.ft", "FineTuning"),  # It differs in its stream, which has every label.
    "er": ("extend", "ExperienceReplay"),
    "er_ace": ("strategies.er_ace", "AsymmetricReplay"),
    "partial_er": ("strategies.partial_er", "PartialReplay"),
    "gdumb": ("strategies.gdumb", "GreedySampler"),
    "mas": ("strategies.mas", "MemoryAwareSynapses"),
    "ewc": ("strategies.ewc", "ElasticWeightConsolidation"),
    "lwf": ("strategies.lwf", "LearningWithoutForgetting"),
    "mib": ("strategies.mib", "ModelingTheBackground"),
    "yang": ("strategies.yang", "Yang"),
    "lg_clip": ("strategies.lg_clip", "LanguageGuidance"),
    "er_lg_clip": ("strategies.er_lg_clip", "ReplayWithLanguage"),
}


def make_method(
    settings: Settings, specification: AnySpecification, names: Sequence[str]
) -> Method:
    """Make a method that has learned nothing. `names` are of the classes that it may learn."""
    # Imported on use: analytic needs no torch.
    if isinstance(specification, WithSamples) and settings.backbone == "pretrained":
        from .analytic.pretrained import AnalyticOnPretrained

        return AnalyticOnPretrained(settings, specification)
    if isinstance(specification, WithSamples) and settings.backbone != "geometric":
        require_torch(settings.strategy, settings.backbone)
        from .analytic.backbone import AnalyticOnBackbone

        return AnalyticOnBackbone(settings, specification)
    if isinstance(specification, WithSamples):
        from .analytic.method import Analytic

        return Analytic(settings, specification)
    if settings.strategy == "analytic":
        from .analytic.v1.method import AnalyticV1

        return AnalyticV1(settings, specification)
    require_torch(settings.strategy)
    if kind := classifier_of(settings.strategy):
        # unet_small is every plug-in's default.
        if settings.backbone_weights or settings.backbone not in ("geometric", "unet_small"):
            raise InputError(
                f"backbone: {settings.strategy} is a Classifier, and has none: leave out backbone "
                "and backbone_weights, or derive from Strategy and set freeze_backbone"
            )
        return ClassifierMethod(kind(settings))
    return _trainer(settings, specification.make_extractor(settings.voxel_size), names)


def classifier_of(strategy: str) -> type[Classifier] | None:
    """The class of a plug-in that learns without gradients. It imports any plug-in."""
    if strategy in BUILT_IN["strategy"]:
        return None
    kind = plugins.load("strategy", strategy)
    return kind if issubclass(kind, Classifier) else None


def _trainer(settings: Settings, extractor: Extractor, names: Sequence[str]) -> Method:
    from .gradient.strategy import Strategy
    from .gradient.trainer import Trainer

    if settings.strategy in _GRADIENT:
        module, name = _GRADIENT[settings.strategy]
        kind = getattr(import_module(f"..{module}", __name__), name)
        return Trainer(settings, kind, extractor, names)
    kind = plugins.load("strategy", settings.strategy)
    if not issubclass(kind, Strategy):
        raise InputError(
            f"strategy: {settings.strategy} must derive from ocl3dss_ros.extend.Strategy "
            "or Classifier"
        )
    if settings.backbone in WITHOUT_TORCH:
        raise InputError(
            f"backbone: {settings.backbone} has no weights for {settings.strategy} to train: "
            "use unet_small"
        )
    return Trainer(settings, kind, extractor, names)


def require_torch(strategy: str, backbone: str = "geometric") -> None:
    """Raise InputError, with the remedy for this machine, if a network has no torch."""
    if (strategy == "analytic" and backbone in WITHOUT_TORCH) or find_spec("torch"):
        return
    try:
        if classifier_of(strategy):
            return
    except InputError as error:
        if not re.search(r"ModuleNotFoundError: .*\btorch\b", str(error)):
            raise  # Only a plug-in that imports torch gets the remedy below.
    remedy = "run pip install '.[networks]' in the checkout"
    if platform.machine() == "aarch64":
        remedy = "install the build for your board (on a Jetson, NVIDIA's)"
    if strategy == "analytic":
        raise InputError(
            f"backbone: {backbone} is a network, and torch is not installed: "
            f"{remedy}, or use geometric"
        )
    raise InputError(
        f"strategy: {strategy} trains a network, and torch is not installed: "
        f"{remedy}, or use analytic"
    )
