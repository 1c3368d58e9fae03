"""The data sets, by the name that the `dataset` setting gives them."""

from collections.abc import Callable, Sequence

from ..classes import ClassInfo
from ..errors import InputError
from ..settings import Settings
from .base import Dataset, Scene
from .s3dis import S3dis
from .scannet import ScanNet
from .semantickitti import SemanticKitti
from .stored import naming_file_errors
from .synthetic.rooms import Rooms
from .synthetic.street import Street

__all__ = ["Dataset", "Scene", "class_table", "classes_of", "open_dataset"]

_DATASETS: dict[str, type[Dataset]] = {
    "street": Street,
    "rooms": Rooms,
    "semantickitti": SemanticKitti,
    "scannet": ScanNet,
    "s3dis": S3dis,
}


def class_table(name: str) -> Sequence[ClassInfo]:
    """The classes in their standard order. It needs no files."""
    return () if name == "none" else _named(name).classes


def classes_of(settings: Settings) -> Sequence[ClassInfo]:
    """The classes in their standard order. Those of a bag or a folder are read from `data`."""
    return class_table(settings.dataset)


def open_dataset(settings: Settings) -> Dataset:
    """List the scenes of both splits. No scan is read yet."""
    if settings.dataset == "none":
        raise InputError(f"dataset: none has no scenes: choose from {', '.join(_DATASETS)}")
    with naming_file_errors():
        reader: Callable[..., Dataset] = _named(settings.dataset)
        return reader(settings)


def _named(name: str) -> type[Dataset]:
    if name in _DATASETS:
        return _DATASETS[name]
    from .. import plugins

    return plugins.load("dataset", name)
