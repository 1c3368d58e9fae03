"""The triton engine against torch: in Triton's interpreter, and on a GPU where there is one."""

from collections import defaultdict

import numpy as np
import pytest
import torch

from ocl3dss_ros.errors import InputError
from ocl3dss_ros.networks.sparse import Grid, select_engine, voxelise
from ocl3dss_ros.networks.sparse.engine import VOLUME

triton = pytest.importorskip("triton", reason="Triton is not installed")

from triton.backends.compiler import GPUTarget  # noqa: E402
from triton.compiler import ASTSource  # noqa: E402
from triton.runtime import interpreter  # noqa: E402
from triton.runtime.jit import mangle_type  # noqa: E402

from ocl3dss_ros.networks.sparse.triton import kernels  # noqa: E402
from ocl3dss_ros.networks.sparse.triton.engine import TritonEngine, tables  # noqa: E402

TORCH = select_engine("torch")
KERNELS = {"convolve": kernels.convolve, "correlate": kernels.correlate}
RANDOM = np.random.default_rng(0)
CROWD, FEW = RANDOM.uniform(-3, 3, (90, 3)), RANDOM.uniform(-1, 1, (5, 3))
LINE = np.arange(300)[:, None] * [1.0, 0, 0]
NONE = np.zeros((0, 3))
CASES = {
    "same": ([CROWD], "same", 0, 4, 16),
    "batch": ([FEW, NONE, FEW], "same", 1, 16, 5),
    "down": ([CROWD], "down", 0, 24, 16),
    "up": ([CROWD], "up", 1, 16, 40),
    "several slabs and tiles of channels": ([LINE], "point", 0, 70, 80),
    "one voxel": ([FEW[:1]], "down", 0, 1, 1),
    "no voxel": ([NONE], "same", 0, 16, 16),
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    if request.param == "cpu":
        for name, kernel in KERNELS.items():
            monkeypatch.setattr(kernels, name, interpreter.InterpretedFunction(kernel.fn))
        # The interpreter holds bfloat16 as integers, and would multiply those.
        dot = interpreter.InterpreterBuilder.create_dot
        monkeypatch.setattr(
            interpreter.InterpreterBuilder,
            "create_dot",
            lambda self, a, b, *rest: dot(self, widened(a), widened(b), *rest),
        )
    return request.param


def widened(handle):
    if not handle.dtype.is_bf16():
        return handle
    values = (handle.data.astype(np.uint32) << 16).view(np.float32)
    return interpreter.TensorHandle(values, triton.language.float32)


def results(engine, device, clouds, kind, level, inputs, outputs, rounded=False):
    """A convolution of seeded numbers, and both of its gradients."""
    generator = torch.Generator().manual_seed(0)
    grid = Grid([voxelise(cloud, 1.0, device) for cloud in clouds], engine)
    kernel_map = grid.kernel_map(kind, level)

    def draw(*shape):  # Transposed in memory, which the kernels must not be given.
        values = torch.randn(shape, generator=generator).mT.contiguous().mT.to(device)
        return (values.bfloat16().float() if rounded else values).requires_grad_()

    x, kernel = draw(kernel_map.inputs, inputs), draw(VOLUME[kind], inputs, outputs)
    out = engine.convolve(x, kernel, kernel_map)
    gradients = torch.autograd.grad(out, [x, kernel], draw(*out.shape))
    return [tensor.cpu() for tensor in (out, *gradients)]


@pytest.mark.parametrize("case", CASES)
def test_outputs_and_gradients_equal_torchs(device, case):
    ours, exact = results(TritonEngine(), device, *CASES[case]), results(TORCH, "cpu", *CASES[case])
    torch.testing.assert_close(ours, exact, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(("inputs", "rounded"), [(40, True), (4, False)])
def test_bfloat16_rounds_only_the_factors_of_wide_layers(device, inputs, rounded):
    case = ([CROWD], "down", 0, inputs, 24)
    ours = results(TritonEngine(bfloat16=True), device, *case)
    torch.testing.assert_close(ours, results(TORCH, "cpu", *case, rounded), rtol=1e-5, atol=1e-4)


def test_tiles_skip_the_offsets_that_their_rows_lack():
    # Rows alternate between a line and lone voxels, so only sorting gives the latter own tiles.
    lone = LINE[:128] + [0, 5, 0] * (1 + 2 * np.arange(128)[:, None])
    grid = Grid([voxelise(np.concatenate([LINE[:128], lone]), 1.0)], TritonEngine())
    assert tables(grid.kernel_map("same", 0)).tiles.counts.tolist() == [1, 1, 3, 3]


@pytest.mark.parametrize(
    ("x", "kernel", "cause"),
    [
        (torch.ones(1, 4).double(), torch.ones(27, 4, 16), "the input as torch.float32"),
        (torch.ones(1, 4), torch.ones(27, 4, 16, device="meta"), "the kernel .* on meta"),
        (torch.ones(2, 4), torch.ones(27, 4, 16), r"the input must have shape \(1, 4\)"),
        (torch.ones(1, 4), torch.ones(8, 4, 16), r"the kernel must have shape \(27, 4, 16\)"),
    ],
)
def test_wrong_tensors_never_reach_a_kernel(x, kernel, cause):
    kernel_map = Grid([voxelise(FEW[:1], 1.0)], TritonEngine()).kernel_map("same", 0)
    with pytest.raises(InputError, match=cause):
        TritonEngine().convolve(x, kernel, kernel_map)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_kernels_compile_for_an_h100(monkeypatch, tmp_path, bfloat16):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    launches = {}
    for name in KERNELS:
        recorder = defaultdict(lambda name=name: lambda *values: launches.setdefault(name, values))
        monkeypatch.setattr(kernels, name, recorder)
    results(TritonEngine(bfloat16), "cpu", [FEW], "same", 0, 64, 64)
    for name, kernel in KERNELS.items():
        values = dict(zip(kernel.arg_names, launches[name], strict=True))
        constants = {key: value for key, value in values.items() if key.isupper()}
        types = {k: "constexpr" if k in constants else mangle_type(v) for k, v in values.items()}
        aligned = {
            (place,): [["tt.divisibility", 16]]
            for place, key in enumerate(values)
            if key not in (*constants, *kernel.do_not_specialize)
        }
        source = ASTSource(kernel, types, constants, aligned)
        code = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm
        assert code["cubin"]
        assert ("wgmma" in code["ptx"]) == bfloat16, "tensor cores would round float32"
