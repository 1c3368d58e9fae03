"""The usual signatures of the kernels, with which a process compiles them without any cloud.

`signatures.txt` is generated, and only saves time: what it lacks is compiled at its first call.
As a program, this compiles the signatures in its arguments, and prints each that is done.
"""

import json
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .garbage import spare_full_searches
from .threads import lower_priority

LIST = Path(__file__).with_suffix(".txt")  # Each line has a stage, and a described signature.
STAGES = ("preprocess", "ground", "predict", "teach", "fuse", "objects")
USUAL_STAGES = ("predict", "ground", "teach", "preprocess")  # The most often needed first.
loaded: set[str] = set()  # Those that this process can call, whether they are listed or not.


@cache
def listed(stages: Sequence[str] = STAGES) -> list[str]:
    """The signatures of those stages, in their order."""
    lines = [line.partition(" ") for line in LIST.read_text("utf-8").splitlines()]
    return [signature for stage in stages for own, _, signature in lines if own == stage]


def describe(kernel: Any, arguments: Sequence[Any]) -> str:
    """A line of JSON for a kernel and the Numba types of its arguments."""
    return json.dumps([_name_of(kernel), *map(_encoded, arguments)])


def compile_described(signature: str) -> None:
    """Compile what `describe` has described, or load it from the cache."""
    name, *arguments = json.loads(signature)
    _named(name).compile(tuple(map(_decoded, arguments)))


def _name_of(member: Any) -> str:
    return f"{member.__module__}:{member.__name__}"


def _named(name: str) -> Any:
    module, member = name.split(":")
    return getattr(import_module(module), member)


def _encoded(kind: Any) -> Any:
    from numba import types  # Slow to import.

    if isinstance(kind, types.BaseNamedTuple):
        return {_name_of(kind.instance_class): [*map(_encoded, kind)]}
    if isinstance(kind, types.BaseTuple):
        return [*map(_encoded, kind)]
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout} {'rw' if kind.mutable else 'r'}"
    return str(kind)


def _decoded(code: Any) -> Any:
    from numba import from_dtype, types

    if isinstance(code, dict):
        ((name, members),) = code.items()
        return types.BaseTuple.from_types([*map(_decoded, members)], _named(name))
    if isinstance(code, list):
        return types.BaseTuple.from_types([*map(_decoded, code)])
    if " " in code:
        item, ndim, layout, access = code.split()
        return types.Array(_decoded(item), int(ndim), layout, readonly=access == "r")
    return types.none if code == "none" else from_dtype(np.dtype(code))


def _compile_all(signatures: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Numba does not survive a KeyboardInterrupt.
    lower_priority()
    spare_full_searches()
    for signature in signatures:
        with suppress(Exception):  # The kernel may have changed since the list was made.
            compile_described(signature)
        sys.stdout.write(f"{signature}\n")  # One write, as the processes share a file.


if __name__ == "__main__":
    _compile_all(sys.argv[1:])
