"""Whether a model suits the kind of place that a cloud shows."""

import warnings
from collections.abc import Collection

from ..core.kinds import FIELD, INDOOR, STREET
from ..core.scan import Scan
from ..settings import Settings
from .starters import STARTERS

_PHRASES = {STREET: "a street", FIELD: "open country", INDOOR: "an indoor place"}


def place_in(scan: Scan) -> str | None:
    """The name of the starter that a scan looks like. It takes as long as a prediction."""
    from ..features.pretrained.place import place_of  # Numba is slow to import.

    return place_of(scan)


def looks_like(place: str) -> str:
    """The start of a message about that place."""
    return f"the cloud looks like {_PHRASES[place]}"


def other_place_warning(starters: Collection[str], place: str | None) -> str:
    """What to say if a model that has those starters meets that place. Empty if they agree."""
    if not starters or place is None or place in starters:
        return ""
    return (
        f"{looks_like(place)}, but the model is made from {' and '.join(sorted(starters))}: "
        f"the starter {place} may suit it better"
    )


def warn_if_indoors(scan: Scan, settings: Settings, stacklevel: int) -> None:
    """Warn of an indoor scan for the outdoor voxel. A data set or a trained U-Net has its own."""
    is_trained = settings.backbone_weights and settings.backbone != "pretrained"
    if settings.dataset != "none" or is_trained:
        return
    if settings.voxel_size == STARTERS[STREET].voxel_size and place_in(scan) == INDOOR:
        warnings.warn(
            f"{looks_like(INDOOR)}, for which a voxel_size of {settings.voxel_size} m is coarse: "
            f"make a new model with voxel_size {STARTERS[INDOOR].voxel_size}, or with "
            f"start_from {INDOOR}",
            stacklevel=stacklevel,
        )
