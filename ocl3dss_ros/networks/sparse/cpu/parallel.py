"""Compiling kernels, and running their parts on torch's own threads.

A second pool would fight torch's, whose threads spin between operations, and Numba's workqueue
aborts when two threads call it. So a kernel is a C function, handed to the OpenMP runtime that
torch has loaded. Parts write to separate memory, so it does not matter which thread takes which.
"""

import ctypes
from array import array
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

import torch
from llvmlite import ir
from numba import cfunc, njit, types
from numba.extending import intrinsic
from torch import Tensor

from ....native.kernels import compiled
from ....native.vectors import Floats, Ints, Longs

_TYPES = {
    int: types.int64,
    bool: types.int64,
    Floats: types.CPointer(types.float32),
    Ints: types.CPointer(types.int32),
    Longs: types.CPointer(types.int64),
}
_MAX_ARGUMENTS = 20

# For functions that only kernels call.
helper = njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _compile(function: Callable[..., None]) -> Any:
    hints = get_type_hints(function)
    signature = types.void(*(_TYPES[hint] for name, hint in hints.items() if name != "return"))
    return compiled(function, Path(__file__).parents[1], partial(cfunc, signature))


@intrinsic
def _claim(typing: Any, job: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", args[0], ir.IntType(64)(1), "monotonic")

    return types.int64(job), emit


@intrinsic
def _call(typing: Any, job: Any, part: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        job, part = args
        pointers = (builder.gep(job, [part.type(2 + i)]) for i in range(1 + _MAX_ARGUMENTS))
        address, *words = map(builder.load, pointers)
        # Every argument is one word, and a C function ignores those that it does not declare.
        kind = ir.FunctionType(ir.VoidType(), [part.type] * (1 + _MAX_ARGUMENTS))
        builder.call(builder.inttoptr(address, kind.as_pointer()), [part, *words])

    return types.void(job, types.int64), emit


@_compile
def _work(job: Longs) -> None:
    """Run a job's parts. It holds the next part, their number, a kernel and its arguments."""
    part = _claim(job)
    while part < job[1]:
        _call(job, part)
        part = _claim(job)


def _find_openmp() -> Any:
    library = Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"
    try:
        parallel = ctypes.CDLL(str(library)).GOMP_parallel
    except (OSError, AttributeError):
        return None
    parallel.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
    parallel.restype = None
    return parallel


# ctypes releases the GIL during both calls.
_openmp = _find_openmp()
_run_serially = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_work.address)


class ParallelKernel:
    """A compiled kernel(part, ...). Calling it with (parts, ...) runs it for every part.

    Tensors arrive as bare pointers, so the caller answers for their type, shape and layout.
    """

    def __init__(self, kernel: Callable[..., None]) -> None:
        self._compiled = _compile(kernel)
        self._padding = [0] * (1 + _MAX_ARGUMENTS - kernel.__code__.co_argcount)

    def __call__(self, parts: int, *arguments: Tensor | int | None) -> None:
        words = [a.data_ptr() if isinstance(a, Tensor) else a or 0 for a in arguments]
        job = array("q", [0, parts, self._compiled.address, *words, *self._padding])
        assert len(job) == 3 + _MAX_ARGUMENTS
        address = job.buffer_info()[0]
        threads = torch.get_num_threads()
        if threads == 1 or parts <= 1:
            _run_serially(address)
        elif _openmp:
            # Always the whole team: the runtime ends the threads that a smaller one leaves out.
            _openmp(_work.address, address, threads, 0)
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(_run_serially, [address] * threads))
