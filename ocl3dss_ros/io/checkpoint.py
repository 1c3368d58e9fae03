"""State as one safetensors file, with JSON and a checksum in its header. Loading runs no code."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ..core.scan import Array
from ..errors import InputError
from .files import replacing
from .migrations import upgrade_checkpoint

FORMAT_VERSION = 3
_ARRAY = "$array"


def write(path: Path, state: dict[str, Any]) -> None:
    """Save `state`, which is nested dicts and lists of JSON values and NumPy arrays."""
    require_replaceable(path)
    overwrite(path, state)


def overwrite(path: Path, state: dict[str, Any]) -> str:
    """The same, for a writer that knows the file there to be its own. Returns the checksum."""
    arrays: dict[str, Array] = {}

    def set_aside(value: Array | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {_ARRAY: name}

    text = json.dumps(state, default=set_aside)
    header = {
        "ocl3dss_format_version": str(FORMAT_VERSION),
        "state": text,
        "sha256": _checksum(text, arrays.values()),
    }
    with replacing(path, is_durable=True) as partial:
        try:
            save_file(arrays, partial, header)
        except SafetensorError as error:
            raise InputError(f"cannot write {path}: {error}") from None
    return header["sha256"]


def stated_checksum(path: Path) -> str | None:
    """The checksum in a file's header, if it has one."""
    try:
        with safe_open(path, "np") as file:
            return (file.metadata() or {}).get("sha256")
    except (OSError, SafetensorError):
        return None


def require_replaceable(path: Path) -> None:
    """Refuse to write over a damaged, newer or foreign file, which may be an only copy."""
    if os.path.isfile(path) and path.stat().st_size:
        read(path)


def read(path: Path) -> dict[str, Any]:
    """Load a state in today's format, or say why the file is no sound checkpoint."""
    return read_with_format(path)[0]


def read_with_format(path: Path) -> tuple[dict[str, Any], int]:
    """As `read`, with the file's format version."""
    if not os.path.isfile(path):  # Path's own raises for a name that is too long.
        raise InputError(f"checkpoint: {path} is not a file: give one that a learner saved")
    if not path.stat().st_size:
        raise _refusal(path, "is empty, so it was damaged or never written")
    try:
        with safe_open(path, "np") as file:
            header = file.metadata() or {}
            if "ocl3dss_format_version" not in header:
                raise _refusal(path, "was not saved by ocl3dss")
            version = int(header["ocl3dss_format_version"])
            if version > FORMAT_VERSION:
                raise _refusal(path, f"has format {version}, which needs a newer release")
            arrays = {str(i): file.get_tensor(str(i)) for i in range(len(file.keys()))}
        if header["sha256"] != _checksum(header["state"], arrays.values()):
            raise _refusal(path, "was altered after it was saved (its checksum differs)")
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"checkpoint: cannot read {path}: {error}") from None
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise _refusal(path, f"is truncated, damaged or no checkpoint ({error})") from None
    state = json.loads(
        header["state"], object_hook=lambda item: arrays[item[_ARRAY]] if _ARRAY in item else item
    )
    if version < FORMAT_VERSION and "method" in state:
        upgrade_checkpoint(state)
    return state, version


def _refusal(path: Path, fault: str) -> InputError:
    return InputError(f"checkpoint: {path} {fault}: it is left as it is, so give another file")


def _checksum(text: str, arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
