"""Choosing an engine."""

import warnings

import torch

from ..errors import InputError, suggestion
from .engine import Engine
from .torch_engine import TorchEngine

_NAMES = ("auto", "cpu", "torch", "minkowski")


def select_engine(
    name: str = "auto", device: str | torch.device = "cpu", precision: str = "float32"
) -> Engine:
    """The named engine, compiled and ready. `auto` is the fastest that works on the device."""
    if name not in _NAMES:
        raise InputError(f"engine: there is no '{name}'; {suggestion(name, _NAMES)}")
    if precision != "float32":
        raise InputError(f"precision: engine {name} has no {precision}; choose float32")
    on_cpu = torch.device(device).type == "cpu"
    if name == "minkowski":
        return _minkowski(on_cpu)
    if name == "cpu":
        if not on_cpu:
            raise InputError(f"engine: cpu cannot run on device {device}; choose torch or auto")
        return _cpu()
    if name == "auto" and on_cpu:
        try:
            return _cpu()
        except InputError as error:
            warnings.warn(f"using the slower torch engine ({error})", stacklevel=2)
    return TorchEngine()


def _cpu() -> Engine:
    try:
        from .cpu import CpuEngine
    except ImportError as error:
        raise InputError(
            f"engine: cpu needs Numba ({_first_line(error)}); install it or choose torch"
        ) from error
    return CpuEngine()


def _minkowski(on_cpu: bool) -> Engine:
    try:
        from .minkowski_engine import HAS_CUDA, MinkowskiEngine
    except ImportError as error:
        raise InputError(
            f"engine: minkowski needs the MinkowskiEngine library ({_first_line(error)}); "
            "choose cpu, torch or auto, which take the same weights"
        ) from error
    if not on_cpu and not HAS_CUDA:
        raise InputError(
            "engine: this MinkowskiEngine was built without CUDA; choose torch or auto"
        )
    return MinkowskiEngine()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
