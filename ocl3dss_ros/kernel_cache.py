"""Keeps compiled kernels on disk, wherever that is possible."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit


def fingerprint(folder: Path) -> str:
    """Of the sources that the kernels under `folder` are built from."""
    files = [Path(__file__).with_name("vectors.py"), *sorted(folder.rglob("*.py"))]
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"


def compiled(function: Callable[..., Any], sources: str, jit: Any, **options: Any) -> Any:
    """`sources` is a fingerprint: by itself, Numba notices changes only in the function's file."""
    function.__qualname__ += f"_{sources}"
    return jit(cache=_can_cache(function), **options)(function)


def _can_cache(function: Callable[..., Any]) -> bool:
    try:
        njit(cache=True)(function)  # This looks for a folder, and compiles nothing.
    except RuntimeError:  # Both the install and the home are read-only.
        return False
    return True
