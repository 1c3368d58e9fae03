"""Compiling kernels with Numba, and caching them."""

import atexit
import fcntl
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from numba import config, njit, types
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .compiling import note_miss
from .signatures import describe, loaded

_MAX_WAIT = 3.0  # Seconds for which another process is waited for: it may be stopped or starved.
_POLL_PERIOD = 0.01


class CachedKernel(CPUDispatcher):
    """A kernel as Python calls it. Several processes may compile into its cache at once."""

    def compile(self, signature: Any) -> Any:
        """One process at a time, or two would compile the same, and could mix up Numba's index."""
        with global_compiler_lock, self._lock_in_cache():
            entry_point = super().compile(signature)
        loaded.add(describe(self, signature))
        return entry_point

    def _lock_in_cache(self) -> AbstractContextManager[None]:
        folder = self.stats.cache_path
        name = f"{self.__module__}.{self.__name__}.lock"
        return _locked(Path(folder, name)) if folder else nullcontext()

    @property
    def _numba_type_(self) -> Any:
        """What other kernels call."""
        return types.Dispatcher(self._unwrapped)

    @cached_property
    def _unwrapped(self) -> Any:
        """The wrapper for Python often takes longer to compile than a small kernel does."""
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return CPUDispatcher(self.py_func, targetoptions=options)


class _MissListener(event.Listener):
    """Tells of each kernel that its cache lacks, before it is compiled."""

    def on_start(self, compilation: Any) -> None:
        if isinstance(missed := compilation.data["dispatcher"], CachedKernel):
            note_miss(describe(missed, compilation.data["args"]))

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _MissListener())


@cache
def fingerprint(folder: Path) -> str:
    """A checksum of the sources that the kernels under `folder` are built from."""
    files = [file for top in (Path(__file__).parent, folder) for file in sorted(top.rglob("*.py"))]
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"


def compiled(function: Callable[..., Any], folder: Path, jit: Any, **options: Any) -> Any:
    """Compile a function with `jit`, and keep the result on disk wherever that is possible."""
    # By itself, Numba notices changes only in the function's own file.
    function.__qualname__ += f"_{fingerprint(folder)}"
    can_cache = _can_cache(function)
    if not can_cache:
        _cache_until_exit()
        can_cache = _can_cache(function)
    return jit(cache=can_cache, error_model="numpy", **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function of NumPy arrays, which then runs without the GIL. It makes no array."""
    # No Numba threading layer is used, because workqueue aborts when two threads call at once.
    folder = Path(function.__code__.co_filename).parent
    return compiled(function, folder, _jit, nogil=True, fastmath={"contract", "nsz", "arcp"})


def _jit(cache: bool, **options: Any) -> Callable[..., CachedKernel]:
    """As `njit`, but it makes a CachedKernel."""
    # Without Numba's runtime no references are counted, which slowed each call and its compile.
    options |= {"nopython": True, "no_cfunc_wrapper": True, "_nrt": False}

    def decorate(function: Callable[..., Any]) -> CachedKernel:
        made = CachedKernel(function, targetoptions=options)
        if cache:
            made.enable_caching()
        return made

    return decorate


def _can_cache(function: Callable[..., Any]) -> bool:
    try:
        njit(cache=True)(function)  # This looks for a folder, and compiles nothing.
    except RuntimeError:  # Both the install and the home are read-only.
        return False
    return True


@cache
def _cache_until_exit() -> None:
    """Use a temporary folder, in which this process finds what its children compile."""
    with suppress(OSError):
        folder = mkdtemp(prefix="ocl3dss-kernels-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["NUMBA_CACHE_DIR"] = folder
        config.reload_config()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold that file's lock, if it can be had in time."""
    deadline = time.monotonic() + _MAX_WAIT
    with ExitStack() as stack:
        with suppress(OSError):
            file = stack.enter_context(path.open("a"))
            while not _try_lock(file) and time.monotonic() < deadline:
                time.sleep(_POLL_PERIOD)
        yield


def _try_lock(file: Any) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):  # POSIX allows either.
        return False
    return True
