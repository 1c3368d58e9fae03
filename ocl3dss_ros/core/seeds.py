"""Random draws keyed by what they are for, so that no draw depends on another."""

from uuid import uuid4
from zlib import crc32

import numpy as np


def keyed_rng(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """A generator whose draws depend on these arguments alone."""
    # The length is part of the key because NumPy pads a short seed with zeros.
    return np.random.default_rng([seed, crc32(purpose.encode()), len(position), *position])


def new_uid() -> str:
    """An identity that nothing on any robot has. No result depends on it, so it is not seeded."""
    return uuid4().hex[-16:]
