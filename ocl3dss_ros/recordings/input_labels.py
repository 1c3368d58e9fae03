"""An input's own labels, in the forms in which an export keeps them beside the model's."""

import os
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..core.scan import UNLABELLED, Array
from ..errors import InputError
from ..io.class_lists import INPUT_LABEL
from ..io.cloud_files import asprs, is_classification
from ..io.cloud_files.targets import INPUT_LABELS_FOLDER, folder_of
from ..io.pointcloud2 import Cloud, column, find_field
from ..settings import Settings
from .existing import Classes, ExistingLabels, is_kitti
from .recording import Recording, Warn

_OF_EXPORTS = re.compile("(input_)*label")


class InputLabels:
    """Labels that cannot be kept get a warning, and never stop the export."""

    def __init__(
        self, recording: Recording, settings: Settings, keep_fields: Sequence[str], warn: Warn
    ) -> None:
        if INPUT_LABEL in keep_fields and "label" not in keep_fields:  # It keeps that name.
            settings = settings.model_copy(update={"label_field": INPUT_LABEL})
        self._field = settings.label_field or "label"
        self._existing = ExistingLabels(recording, settings, warn)
        self._path = recording.path
        self._warn = warn

    def fields(self, cloud: Cloud) -> dict[str, Array]:
        """input_label as it is stored, and any other labels that the cloud has."""
        fields = {}
        values = self._values(cloud)
        if values is not None and is_kitti(cloud):
            fields[INPUT_LABEL] = (values & 0xFFFF).astype(np.uint16)
            fields["input_instance"] = (values >> 16).astype(np.uint16)
        elif values is not None:
            fields[INPUT_LABEL] = _portable(values)
        for depth, name in enumerate(self._older_fields(cloud), 1):
            fields["input_" * depth + INPUT_LABEL] = _portable(column(cloud.points, name))
        if self._has_other_classification(cloud):
            fields["input_classification"] = cloud.points["classification"]
        self._warn_of_older_files(cloud)
        return fields

    def entries(self, cloud: Cloud) -> Array | None:
        """The content of a .label file, or None. An id that has no room in it becomes 65535."""
        if self._older_fields(cloud) or self._has_other_classification(cloud):
            self._warn(f"format kitti keeps only one field of the labels of {self._path}")
        self._warn_of_older_files(cloud)
        values = self._values(cloud)
        if values is None or is_kitti(cloud):
            return values
        fits = (values >= 0) & (values <= 0xFFFFFFFF) & (values == values.round())
        return np.where(fits, values.astype(float), UNLABELLED).astype("<u4")

    def warn_if_any(self, cloud: Cloud) -> None:
        """For the format label, which holds nothing but the model's answer."""
        if self._values(cloud) is not None:
            self._warn(f"format label has no room for the labels of {self._path}: kitti keeps them")

    def classes(self, cloud: Cloud) -> Classes:
        """The classes of input_label, as far as they are known."""
        try:
            return self._existing.names_of(cloud)
        except InputError as error:
            self._warn(f"the input's labels are kept without their names: {error}")
            return {}

    def _values(self, cloud: Cloud) -> Array | None:
        try:
            values = self._existing.values_in(cloud)
        except InputError as error:
            self._warn(f"the input's labels are not kept: {error}")
            return None
        if values is not None and values.dtype.kind not in "fiub":
            self._warn("the input's labels are no numbers: only npy keeps them, with keep-fields")
            return None
        return values

    def _older_fields(self, cloud: Cloud) -> list[str]:
        """The labels that earlier exports have kept, the newest first."""
        names = [name for name in cloud.points.dtype.names or () if _OF_EXPORTS.fullmatch(name)]
        numeric = {name for name in names if cloud.points.dtype[name].base.kind in "fiu"}
        return sorted(numeric - {find_field(cloud.points, self._field)}, key=len)

    def _has_other_classification(self, cloud: Cloud) -> bool:
        if not (cloud.file and is_classification(cloud.points, cloud.layout, "classification")):
            return False
        if is_classification(cloud.points, cloud.layout, self._field):
            return False
        return not np.isin(cloud.points["classification"], asprs.NO_CLASS).all()

    def _warn_of_older_files(self, cloud: Cloud) -> None:
        if cloud.file and is_kitti(cloud):
            folder = folder_of(cloud.file).parent / INPUT_LABELS_FOLDER
            if os.path.isdir(folder):
                self._warn(f"{folder} is not copied: the export keeps the labels beside it")


def with_labels(fields: Mapping[str, Array], labels: Mapping[str, Array]) -> dict[str, Array]:
    """The fields with the input's labels. One that `keep_fields` has brought keeps its type."""
    joined = dict(fields)
    for name, values in labels.items():
        if name not in fields or not np.array_equal(fields[name], values):
            joined[name] = values
    return joined


def _portable(values: Array) -> Array:
    """The values in a type that every format has. PLY and messages lack 64-bit integers."""
    kind = values.dtype.kind
    if kind == "b":
        return values.astype(np.uint8)
    if kind in "iu" and values.itemsize == 8:
        narrow = values.astype(np.int32)
        return narrow if np.array_equal(narrow, values) else values.astype(float)
    if kind == "f" and values.itemsize not in (4, 8):
        return values.astype(float)
    return values.astype(values.dtype.newbyteorder("="), copy=False)
