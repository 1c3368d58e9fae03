"""Measuring time and memory, and printing figures."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

Seeds = Sequence[int]
SEEDS = (0, 1, 2)
OCL3DSS = (sys.executable, "-m", "ocl3dss_ros")


def report(what: str, values: Iterable[float] | float, target: str = "", digits: int = 1) -> None:
    values = list(values) if isinstance(values, Iterable) else [values]
    each = ", ".join(f"{value:.{digits}f}" for value in values)
    print(f"{what:<62}{np.mean(values):7.{digits}f}  ({each})  {target}".rstrip(), flush=True)


def percent(mask: np.ndarray) -> float:
    return 100 * mask.sum() / max(len(mask), 1)


def as_flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A call's result, and its seconds."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def seconds_of(function: Callable[..., Any], *arguments: Any) -> float:
    return timed(function, *arguments)[1]


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function where it has its own peak memory, and none of another library's threads."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def megabytes(pid: int | str = "self", field: str = "VmRSS") -> float:
    """A process's resident memory in MiB, or with the field VmHWM its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def sgemm_rate(device: str = "cpu") -> float:
    """The GFLOP/s of a dense matrix product, which says how fast the machine was in this run."""
    import torch

    if device == "cuda":
        dense = torch.rand(8192, 8192, device=device)
        seconds = min(seconds_of(lambda: (dense @ dense)[0, 0].item()) for _ in range(5))
    else:
        # The best of three libraries, since each misjudges some processors.
        dense = torch.rand(2048, 2048)
        products = [lambda: dense @ dense, lambda: dense.numpy() @ dense.numpy()]
        if torch.backends.mkldnn.is_available():
            blocked = dense.to_mkldnn()
            products.insert(0, lambda: torch.nn.functional.linear(blocked, blocked))
        seconds = min(seconds_of(product) for product in products for _ in range(3))
    return 2 * len(dense) ** 3 / seconds / 1e9
