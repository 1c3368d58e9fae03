"""The first weights, and how they change: by Muon for the hidden matrices, and else by Adam."""

import numpy as np

from ..core.scan import Array
from ..features.pretrained.layers import Layers, Membership, Windows

_MUON_RATE = 0.012
_ADAM_RATE = 0.004
_DECAY = 0.02  # Of the hidden matrices, for each unit of the rate.
_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Jordan et al. (2024).
_WARM_UP = 0.02  # This and the next are shares of the steps.
_COOL_DOWN = 0.75


class FirstWeights(Layers):
    """Draws each operation's weights as the network comes to it."""

    weights: dict[str, Array]

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__({})
        self._rng = rng

    def linear(
        self,
        name: str,
        x: Array,
        width: int,
        plus: Array | None = None,
        at: Membership | None = None,
        relu: bool = True,
    ) -> Array:
        gain = 0.3 if name.endswith((".residual", ".logits")) else 1
        self._draw(name, 0, gain / np.sqrt(x.shape[1]), (x.shape[1], width))
        self._draw(f"{name}.bias", 0, 0, (width,))
        return super().linear(name, x, width, plus, at, relu)

    def convolve(self, name: str, x: Array, windows: Windows) -> Array:
        self._draw(name, 0.1, 0.15, (windows.size, x.shape[1]))
        return super().convolve(name, x, windows)

    def _draw(self, name: str, mean: float, deviation: float, shape: tuple[int, ...]) -> None:
        self.weights[name] = self._rng.normal(mean, deviation, shape).astype(np.float32)


class Muon:
    """Changes the weights in place, for a number of steps that is known in advance."""

    def __init__(self, weights: dict[str, Array], steps: int) -> None:
        self._weights = weights
        self._steps = steps
        self._step = 0
        self._means = {name: np.zeros_like(weight) for name, weight in weights.items()}
        self._squares = {name: np.zeros_like(weight) for name, weight in weights.items()}

    def step(self, gradients: dict[str, Array]) -> None:
        self._step += 1
        done = self._step / (self._steps + 1)
        pace = min(done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
        for name, weight in self._weights.items():
            gradient = gradients[name]
            mean = self._means[name]
            mean += (1 - _MOMENTUM) * (gradient - mean)
            if name.endswith((".bias", ".window", ".logits")):
                square = self._squares[name]
                square += (1 - _SQUARES_MOMENTUM) * (gradient * gradient - square)
                weight -= pace * _ADAM_RATE * mean / (np.sqrt(square) + 1e-8)
            else:
                direction = _orthogonalised(mean + (1 - _MOMENTUM) * (gradient - mean))
                weight -= pace * _MUON_RATE * (direction + _DECAY * weight)


def _orthogonalised(matrix: Array) -> Array:
    """The matrix with all its singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix
