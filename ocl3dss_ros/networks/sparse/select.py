"""Choosing an engine."""

import numpy as np
import torch

from ...errors import InputError
from .engine import Engine, Grid
from .torch_engine import TorchEngine
from .voxels import voxelise


def select_engine(
    name: str = "auto", device: str | torch.device = "cpu", precision: str = "float32"
) -> Engine:
    """The named engine, ready to run. `auto` is the fastest that is proven on the device."""
    on_cpu = torch.device(device).type == "cpu"
    bfloat16 = precision == "bfloat16"
    if name == "triton":
        return _triton(torch.device(device), bfloat16)
    if name == "cpu" or (name == "auto" and on_cpu):
        if not on_cpu:
            raise InputError(f"engine: cpu cannot run on device {device}; choose torch or auto")
        from .cpu.engine import CpuEngine  # It compiles its kernels.

        return CpuEngine(bfloat16)
    if bfloat16:
        raise InputError(
            f"precision: engine {name} has no bfloat16 on device {device}; "
            f"choose float32, or engine {'cpu' if on_cpu else 'triton'}"
        )
    return _minkowski(on_cpu) if name == "minkowski" else TorchEngine()


def require_device(device: str) -> None:
    """Refuse a device that fails. CUDA can claim to be available and still do so."""
    try:
        torch.ones(1, device=device).sum().item()
    except (AssertionError, RuntimeError) as error:
        cause = _first_line(error)[:120]
        raise InputError(f"device: {device} does not work here ({cause}): choose cpu") from None


def _triton(device: torch.device, bfloat16: bool) -> Engine:
    if device.type != "cuda":
        raise InputError(
            f"engine: triton cannot run on device {device}; set device cuda, "
            "or choose cpu, torch or auto"
        )
    if not torch.cuda.is_available():
        raise InputError(
            "engine: triton needs a CUDA GPU, and torch finds none; "
            "set device cpu, and choose cpu, torch or auto"
        )
    try:
        from .triton.engine import TritonEngine
    except ImportError as error:
        raise InputError(
            f"engine: triton needs the Triton library ({_first_line(error)}); "
            "install it, or choose torch or auto"
        ) from error
    if bfloat16 and torch.cuda.get_device_capability(device) < (8, 0):
        raise InputError("precision: bfloat16 needs a GPU of compute capability 8; choose float32")
    engine = TritonEngine(bfloat16)
    try:  # Only a launch shows that Triton has its C compiler and supports this GPU.
        kernel_map = Grid([voxelise(np.zeros((1, 3)), 1.0, device)], engine).kernel_map("point", 0)
        kernel = torch.ones(1, 16, 16, device=device)
        engine.convolve(kernel[0, :1], kernel, kernel_map).cpu()
    except Exception as error:
        raise InputError(
            f"engine: triton does not work here ({_first_line(error)}); choose torch or auto"
        ) from error
    return engine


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
