"""Choosing an engine."""

from .engine import Engine
from .torch_engine import TorchEngine


def select_engine(name: str = "auto", device: str = "cpu") -> Engine:
    return TorchEngine()
