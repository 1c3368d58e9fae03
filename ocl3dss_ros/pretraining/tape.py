"""The gradients of the network's four operations."""

from collections.abc import Callable, Iterable

import numpy as np

from ..core.scan import Array
from ..features.pretrained.layers import (
    STRIP,
    Layers,
    Membership,
    Windows,
    add_product,
    convolution,
    product,
    shares_in,
    store_strip,
    strip_at,
)
from ..geometry.reductions import sum_by
from ..native.kernels import kernel
from ..native.vectors import floats_at


class Tape(Layers):
    """Runs the operations once, and remembers how to go back through them."""

    def __init__(self, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        self._steps: dict[int, tuple[Array, Callable[[Array], None]]] = {}  # By the output's id.
        self._of_outputs: dict[int, Array] = {}
        self._of_weights: dict[str, Array] = {}

    def gradients(self, of_outputs: Iterable[tuple[Array, Array]]) -> dict[str, Array]:
        """The weights' gradients, from some outputs and theirs."""
        for output, gradient in of_outputs:
            self._add(output, gradient)
        while self._steps:
            key, (_, back) = self._steps.popitem()
            back(self._of_outputs.pop(key))
        return self._of_weights

    def linear(
        self,
        name: str,
        x: Array,
        width: int,
        plus: Array | None = None,
        at: Membership | None = None,
        relu: bool = True,
    ) -> Array:
        out = super().linear(name, x, width, plus, at, relu)

        def back(gradient: Array) -> None:
            self._of_weights[f"{name}.bias"] = _gated_sum(gradient, out, relu)
            self._of_weights[name] = x.T @ gradient
            if id(x) in self._steps:
                weight = self.weights[name].T.copy()
                earlier = self._of_outputs.get(id(x))
                bias = np.zeros(x.shape[1], np.float32)
                self._of_outputs[id(x)] = product(gradient, weight, bias, earlier, None, False)
            if plus is not None:
                self._add(plus, sum_by(at.of_row, gradient, at.size) if at else gradient)

        return self._recorded(out, back)

    def convolve(self, name: str, x: Array, windows: Windows) -> Array:
        out = super().convolve(name, x, windows)

        def back(gradient: Array) -> None:
            _gated_sum(gradient, out, True)
            weight = self.weights[name]
            self._of_weights[name] = np.zeros_like(weight)
            _correlate(x, gradient, *windows[:3], self._of_weights[name])
            # A cell is in its neighbour's window too, at the opposite place.
            self._add(x, convolution(gradient, weight[::-1].copy(), windows, relu=False))

        return self._recorded(out, back)

    def mean(self, x: Array, groups: Membership) -> Array:
        def back(gradient: Array) -> None:
            gradient *= shares_in(groups)[:, None]
            _add_to_members(gradient, groups.of_row, self._so_far(x))

        return self._recorded(super().mean(x, groups), back)

    def highest(self, x: Array, groups: Membership) -> Array:
        out = super().highest(x, groups)

        def back(gradient: Array) -> None:
            _add_to_highest(gradient, groups.of_row, x, out, self._so_far(x))

        return self._recorded(out, back)

    def _recorded(self, out: Array, back: Callable[[Array], None]) -> Array:
        self._steps[id(out)] = out, back
        return out

    def _so_far(self, x: Array) -> Array:
        if id(x) not in self._of_outputs:
            self._of_outputs[id(x)] = np.zeros_like(x)
        return self._of_outputs[id(x)]

    def _add(self, x: Array, gradient: Array) -> None:
        if id(x) in self._of_outputs:
            gradient += self._of_outputs[id(x)]
        self._of_outputs[id(x)] = gradient


def _gated_sum(gradient: Array, out: Array, relu: bool) -> Array:
    """Take the gradient back through a ReLU, in place. Returns the sum of its rows."""
    total = np.zeros(out.shape[1], np.float32)
    _add_gated(gradient, out, relu, total)
    return total


@kernel
def _add_gated(gradient: Array, out: Array, relu: bool, total: Array) -> None:
    for i in range(len(out)):
        for k in range(len(total)):
            gradient[i, k] *= np.float32((out[i, k] > 0) | (not relu))
            total[k] += gradient[i, k]


@kernel
def _correlate(
    x: Array, gradient: Array, starts: Array, cells: Array, offsets: Array, out: Array
) -> None:
    values = floats_at(x.ctypes.data)
    gradients = floats_at(gradient.ctypes.data)
    result = floats_at(out.ctypes.data)
    count, width = x.shape
    for i in range(count):
        for channel in range(0, width, STRIP):
            own = strip_at(gradients, i * width + channel)
            for n in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                at = offsets[n] * width + channel
                neighbour = strip_at(values, cells[n] * width + channel)
                store_strip(add_product(strip_at(result, at), own, neighbour), False, result, at)


@kernel
def _add_to_members(gradient: Array, groups: Array, out: Array) -> None:
    for i, group in enumerate(groups):
        for k in range(out.shape[1]):
            out[i, k] += gradient[group, k]


@kernel
def _add_to_highest(gradient: Array, groups: Array, x: Array, highest: Array, out: Array) -> None:
    for i, group in enumerate(groups):
        for k in range(out.shape[1]):
            out[i, k] += gradient[group, k] * np.float32(x[i, k] == highest[group, k])
