"""The data sets, by the name that the `dataset` setting gives them."""

from collections.abc import Callable, Sequence

from .. import plugins
from ..core.classes import ClassInfo
from ..errors import InputError
from ..settings import Settings
from .base import Dataset, Scene
from .folder import Folder, class_list_of
from .nuscenes import NuScenes
from .s3dis import S3dis
from .scannet import ScanNet
from .semantickitti import SemanticKitti, SemanticKitti19, own_classes
from .stored import naming_file_errors
from .synthetic.rooms import Rooms
from .synthetic.street import Street

__all__ = ["Dataset", "Scene", "classes_of", "open_dataset"]

_DATASETS: dict[str, type[Dataset]] = {
    "street": Street,
    "rooms": Rooms,
    "semantickitti": SemanticKitti,
    "semantickitti19": SemanticKitti19,
    "nuscenes": NuScenes,
    "scannet": ScanNet,
    "s3dis": S3dis,
    "folder": Folder,
}


def classes_of(settings: Settings) -> Sequence[ClassInfo]:
    """The classes in their standard order. A user's own are read from `data`."""
    if settings.dataset == "bag":
        from ..io.bags.opening import read_opening  # rosbags is slow to import.

        return read_opening(settings.data).table
    if settings.dataset == "folder":
        return class_list_of(settings).table
    if settings.dataset == "semantickitti" and (own := own_classes(settings.data)):
        return tuple(own.values())
    return () if settings.dataset == "none" else _dataset_class(settings.dataset).classes


def open_dataset(settings: Settings) -> Dataset:
    """List the scenes of both splits. No scan is read yet."""
    if settings.dataset == "none":
        raise InputError(f"dataset: none has no scenes: choose from {', '.join(_DATASETS)}")
    if settings.dataset == "bag":
        raise InputError(
            "dataset: bag holds a stream, not scenes: use the one it was recorded from"
        )
    with naming_file_errors():
        reader: Callable[..., Dataset] = _dataset_class(settings.dataset)
        return reader(settings)


def _dataset_class(name: str) -> type[Dataset]:
    if name in _DATASETS:
        return _DATASETS[name]
    found = plugins.load("dataset", name)
    if not issubclass(found, Dataset) or not getattr(found, "classes", None):
        raise InputError(
            f"dataset: {name} must subclass ocl3dss_ros.extend.Dataset, "
            "with its classes as a class attribute"
        )
    return found
