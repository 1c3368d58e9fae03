"""The starters: a model for each kind of place, made from the synthetic worlds."""

from pathlib import Path
from typing import NamedTuple

from ..core.kinds import FIELD, INDOOR, STREET
from ..methods.analytic.memory import Source


class Starter(NamedTuple):
    """A model that the package ships."""

    name: str
    voxel_size: float
    free_classes: tuple[str, ...]  # A suggestion: the model itself marks none as free.

    @property
    def path(self) -> Path:
        return Path(__file__).with_name(f"{self.name}.safetensors")


STARTERS = {
    STREET: Starter(STREET, 0.2, ("road", "sidewalk", "ground")),
    FIELD: Starter(FIELD, 0.2, ("track", "grass")),
    INDOOR: Starter(INDOOR, 0.05, ("floor",)),
}


def is_of_starter(source: Source) -> bool:
    """Its robot is the starter's name. A real robot of that name has measured its heights."""
    return source.robot in STARTERS and not source.samples.positives.has_heights
