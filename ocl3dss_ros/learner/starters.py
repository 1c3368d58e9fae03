"""The starters: a model for each kind of place, made from the synthetic worlds."""

from pathlib import Path
from typing import NamedTuple

from ..core.kinds import FIELD, INDOOR, STREET
from ..methods.analytic.memory import Source
from ..settings.presets import INDOOR_VOXEL_SIZE, OUTDOOR_VOXEL_SIZE


class Starter(NamedTuple):
    """A model that the package ships."""

    name: str
    voxel_size: float
    free_classes: tuple[str, ...]  # A suggestion: the model itself marks none as free.

    @property
    def path(self) -> Path:
        return Path(__file__).with_name(f"{self.name}.safetensors")


STARTERS = {
    STREET: Starter(STREET, OUTDOOR_VOXEL_SIZE, ("road", "sidewalk", "ground")),
    FIELD: Starter(FIELD, OUTDOOR_VOXEL_SIZE, ("track", "grass")),
    INDOOR: Starter(INDOOR, INDOOR_VOXEL_SIZE, ("floor",)),
}


def is_of_starter(source: Source) -> bool:
    """Its robot is the starter's name. A real robot of that name has measured its heights."""
    return source.robot in STARTERS and not source.samples.positives.has_heights
