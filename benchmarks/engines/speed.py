"""The sparse engines and each installed peer, on the same scans, weights and threads."""

import os
import statistics
import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from ocl3dss_ros import InputError
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.networks.sparse import Engine, Grid, Voxels, select_engine, voxelise
from ocl3dss_ros.networks.sparse.engine import running_statistics
from ocl3dss_ros.networks.unet import UNet

from ..common.measuring import in_new_process, megabytes, seconds_of, sgemm_rate, timed


class Workload(NamedTuple):
    backbone: str
    voxel_size: float
    scans: int
    train: bool
    repeats: int


class Trial(NamedTuple):
    """The figures of one engine on one workload."""

    first: float  # Seconds of the first run, which is not among the timed ones.
    median: float
    peak_bytes: float  # Of the process, or of torch's tensors on a GPU.
    sgemm: float
    results: list[Array]  # The first run's outputs and, in training, gradients.


CLASSES = 19
SCANS = ("08/velodyne/000000.bin", "00/velodyne/000000.bin")
WORKLOADS = {
    "small-predict": Workload("unet_small", 0.2, scans=1, train=False, repeats=15),
    "small-train": Workload("unet_small", 0.2, scans=2, train=True, repeats=9),
    "34a-predict": Workload("res16unet34a", 0.05, scans=1, train=False, repeats=3),
    "34a-train": Workload("res16unet34a", 0.05, scans=1, train=True, repeats=3),
}
OUR_ENGINES = {"cpu": "cpu", "cuda": "triton"}
PEER_LIBRARIES = {"minkowski": "MinkowskiEngine", "spconv": "spconv"}
# Of outputs and of gradients. Rounding flips a few ReLUs, and each flip changes a gradient by a
# whole term, so no two float32 engines agree on a deep network's gradients as on its outputs.
TOLERANCES = (1e-3, 2e-2)
BFLOAT16_TOLERANCES = (5e-2, 0.5)
HEADER = """
| workload | engine | median, ms | x {} | first, ms | peak, MB | GFLOP/s of sgemm's | error |
|---|---|---|---|---|---|---|---|"""


def speed(
    folder: Path,
    device: str = "cpu",
    peers: Sequence[str] | None = None,
    bfloat16: bool = False,
    threads: int = len(os.sched_getaffinity(0)),
) -> int:
    """Every run starts from points, so voxels and kernel maps count.

    It prints a Markdown table, and exits 1 if an engine disagrees with the torch engine.
    """
    ours = OUR_ENGINES[device]
    names = _engine_names(device, peers, bfloat16)
    clouds = [_read_cloud(folder / "semantickitti" / "sequences" / scan) for scan in SCANS]
    print(f"Device: {device}. Threads: {threads}.")
    if ours == "cpu":  # Triton compiles during the first run.
        with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            compiling = in_new_process(_time_loading)
            loading = in_new_process(_time_loading)
        print(f"cpu compiles in {compiling:.1f} s and loads in {loading:.1f} s.")
    print(HEADER.format(ours))
    disagreeing = []
    for title, workload in WORKLOADS.items():
        batch = clouds[: workload.scans]
        trials = {n: in_new_process(_run_trial, n, workload, batch, device, threads) for n in names}
        gigaflop = _count_flop(workload, batch) / 1e9
        sgemm = max(trial.sgemm for trial in trials.values())
        for name, trial in trials.items():
            errors = list(map(_relative_error, trial.results, trials["torch"].results))
            rate = gigaflop / trial.median
            cells = (
                title,
                name,
                f"{trial.median * 1e3:.0f}",
                f"{trial.median / trials[ours].median:.2f}",
                f"{trial.first * 1e3:.0f}",
                f"{trial.peak_bytes / 1e6:.0f}",
                f"{rate:.0f} of {sgemm:.0f}: {rate / sgemm:.0%}",
                ", ".join(f"{error:.0e}" for error in errors),
            )
            print("|", " | ".join(cells), "|", flush=True)
            tolerances = BFLOAT16_TOLERANCES if name.endswith("bfloat16") else TOLERANCES
            if not all(error <= most for error, most in zip(errors, tolerances, strict=False)):
                disagreeing.append(f"{name} on {title}")
    print("\nerror: relative to torch, of the outputs and then of all gradients.")
    if disagreeing:
        print(f"These disagree with torch: {', '.join(disagreeing)}", file=sys.stderr)
    return 1 if disagreeing else 0


def _engine_names(device: str, peers: Sequence[str] | None, bfloat16: bool) -> list[str]:
    """Each engine to time, with its precision after a space if that is not float32."""
    ours = OUR_ENGINES[device]
    installed = [name for name, library in PEER_LIBRARIES.items() if find_spec(library)]
    peers = installed if peers is None else peers
    if missing := set(peers) - set(installed):
        raise InputError(f"--peers: {min(missing)} is not installed")
    # These refuse what the machine cannot run.
    select_engine(ours, device, "bfloat16" if bfloat16 else "float32")
    if "minkowski" in peers and device == "cuda":
        select_engine("minkowski", device)
    return [ours, f"{ours} bfloat16", "torch", *peers] if bfloat16 else [ours, "torch", *peers]


def _read_cloud(path: Path) -> Array:
    try:
        return np.fromfile(path, np.float32).reshape(-1, 4)
    except (OSError, ValueError):
        raise InputError(f"{path} is missing or is not a whole SemanticKITTI scan") from None


def _time_loading() -> float:
    return seconds_of(select_engine, "cpu")


def _relative_error(result: Array, reference: Array) -> float:
    return float(np.sqrt(np.square(result - reference).sum() / np.square(reference).sum()))


def _run_trial(
    name: str, workload: Workload, clouds: list[Array], device: str, threads: int
) -> Trial:
    warnings.simplefilter("ignore")  # The peers warn about their builds and torch's versions.
    network = _network(workload).to(device)
    engine = _engine(network, device, *name.split())
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    optimiser = torch.optim.SGD(network.parameters(), lr=0.01)
    features = _mean_points(clouds, workload).to(device)
    labels = (4 * features[:, 2] + 10).long().clamp(0, CLASSES - 1)  # Bands of 25 cm in height.

    def run() -> Tensor:
        optimiser.zero_grad()
        with torch.set_grad_enabled(workload.train):
            logits = network(features, Grid(_voxelised(clouds, workload, device), engine))
        if workload.train:
            nn.functional.cross_entropy(logits, labels).backward()
            optimiser.step()
        if device == "cuda":
            torch.cuda.synchronize()
        return logits.detach()

    logits, first = timed(run)
    results = [logits]
    if workload.train:
        gradients = [each.grad.flatten() for each in network.parameters() if each.grad is not None]
        results.append(torch.cat(gradients))
    median = statistics.median(seconds_of(run) for _ in range(workload.repeats))
    # Not getrusage, whose peak a process inherits from its parent.
    peak = (
        megabytes(field="VmHWM") * 2**20 if device == "cpu" else torch.cuda.max_memory_allocated()
    )
    return Trial(first, median, peak, sgemm_rate(device), [each.cpu().numpy() for each in results])


def _count_flop(workload: Workload, clouds: list[Array]) -> float:
    """The multiplications and additions of the convolutions, over existing pairs only."""
    grid = Grid(_voxelised(clouds, workload, "cpu"), select_engine("torch"))
    forward = 0
    for layer in _network(workload).modules():
        if hasattr(layer, "kind"):
            pairs = sum(map(len, grid.kernel_map(layer.kind, layer.level).sources))
            forward += 2 * pairs * layer.kernel.shape[-2] * layer.kernel.shape[-1]
    return forward * (3 if workload.train else 1)


def _network(workload: Workload) -> UNet:
    generator = torch.Generator().manual_seed(0)
    network = UNet(workload.backbone, 4, generator, features=CLASSES)
    # Fresh batch norms do nothing at inference, which would hide an error in applying them.
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm1d):
            mean, variance = running_statistics(norm)
            mean.normal_(0, 0.1, generator=generator)
            variance.uniform_(0.1, 0.5, generator=generator)
    return network.train(workload.train)


def _engine(network: UNet, device: str, name: str, precision: str = "float32") -> Engine:
    if name != "spconv":
        return select_engine(name, device, precision)
    from .spconv_peer import SpconvEngine, adopt_layout

    adopt_layout(network)
    return SpconvEngine()


def _voxelised(clouds: list[Array], workload: Workload, device: str) -> list[Voxels]:
    return [voxelise(cloud[:, :3], workload.voxel_size, device) for cloud in clouds]


def _mean_points(clouds: list[Array], workload: Workload) -> Tensor:
    """Each voxel's mean point. The CPU sums them, as a GPU's sums do not repeat."""
    means = []
    for cloud, voxels in zip(clouds, _voxelised(clouds, workload, "cpu"), strict=True):
        sums = torch.zeros(len(voxels), 4).index_add_(0, voxels.inverse, torch.from_numpy(cloud))
        means.append(sums / voxels.inverse.bincount()[:, None])
    return torch.cat(means)
