"""A learner's state as one safetensors file, with JSON in its header. Loading runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from .errors import InputError
from .files import replacing
from .scan import Array
from .strategies.method import State

FORMAT_VERSION = 1
_HEADER = "ocl3dss"
_ARRAY = "$array"


def write(path: Path, state: State) -> None:
    arrays: dict[str, Array] = {}

    def set_aside(value: Array | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {_ARRAY: name}

    header = json.dumps({"format_version": FORMAT_VERSION, **state}, default=set_aside)
    with replacing(path) as partial:
        try:
            save_file(arrays, partial, {_HEADER: header})
        except SafetensorError as error:
            raise InputError(f"cannot write {path}: {error}") from None


def read(path: Path) -> State:
    if not path.is_file():
        raise InputError(f"checkpoint: {path} is not a file: give one that a learner saved")
    try:
        with safe_open(path, "np") as file:
            state = json.loads(
                (file.metadata() or {})[_HEADER],
                object_hook=lambda item: file.get_tensor(item[_ARRAY]) if _ARRAY in item else item,
            )
    except OSError as error:
        raise InputError(f"checkpoint: cannot read {path}: {error}") from None
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"checkpoint: {path} is damaged or is not a saved learner ({error}): use another copy"
        ) from None
    if state["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"checkpoint: {path} has format {state['format_version']}, and this release reads "
            f"up to {FORMAT_VERSION}: upgrade ocl3dss_ros"
        )
    return state
