"""The network's weights in a file. They are stored as float16."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from ...core.scan import Array
from ...errors import InputError
from ...io.files import replacing

SHIPPED = Path(__file__).with_name("weights.safetensors")


def read_weights(path: Path = SHIPPED) -> dict[str, Array]:
    """The shipped weights, or others for the same network."""
    try:
        weights = load_file(path)
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"backbone_weights: cannot read {path}: {error}") from None
    if path != SHIPPED and _shapes(weights) != _shapes(read_weights()):
        raise InputError(
            f"backbone_weights: {path} is not of the backbone pretrained: "
            "give a file that python -m ocl3dss_ros.pretraining made, or name its backbone"
        )
    return dict(sorted(weights.items()))


def write_weights(path: Path, weights: Mapping[str, Array]) -> None:
    """Replace the file at once, so that a failure leaves the old one."""
    with replacing(path) as partial:
        save_file({name: array.astype(np.float16) for name, array in weights.items()}, partial)


def _shapes(weights: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}
