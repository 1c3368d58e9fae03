"""The training loop. Its result depends on the seed alone, not on the number of threads."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..core.kinds import KINDS, PLACES
from ..core.scan import Array
from ..core.seeds import keyed_rng
from ..features.extractor import UNIT
from ..features.pretrained.graph import intensity_inputs
from ..features.pretrained.network import forward
from ..native.threads import each
from .examples import WorldExample
from .optimiser import FirstWeights, Muon
from .tape import Tape

_BATCH = 2  # Scans.
_PLACE_WEIGHT = 0.1  # In the loss, where the kind has 1.
# Real scans differ from the worlds', so no input may be relied on.
_WITHOUT_INTENSITY = 0.2
_DROPPED = 0.06  # The share of the inputs that a whole scan lacks.
_GAIN_DEVIATION = 0.1  # Of an input, from scan to scan.
_OFFSET_DEVIATION = 0.08

Weights = dict[str, Array]


def first_weights(example: WorldExample, seed: int) -> Weights:
    """Random weights. The example gives their shapes."""
    rng = keyed_rng(seed, "first weights")
    layers = FirstWeights(rng)
    forward(layers, example.graph, *_inputs(example, rng))
    return layers.weights


def train(
    weights: Weights,
    example_at: Callable[[int], WorldExample],
    examples: int,
    steps: int,
    seed: int,
    threads: int,
) -> Iterator[float]:
    """Change the weights in place. Yields each step's loss."""
    optimiser = Muon(weights, steps)
    epochs = range(steps * _BATCH // examples + 1)
    order = np.concatenate([keyed_rng(seed, "order", n).permutation(examples) for n in epochs])

    def gradients_at(position: int) -> tuple[float, Weights]:
        rng = keyed_rng(seed, "inputs", position)
        return gradients(weights, example_at(int(order[position])), rng)

    for step in range(steps):
        results = each(gradients_at, range(step * _BATCH, (step + 1) * _BATCH), threads)
        losses, parts = zip(*results, strict=True)
        optimiser.step({name: np.sum([part[name] for part in parts], 0) for name in weights})
        yield float(np.mean(losses))


def gradients(
    weights: Weights, example: WorldExample, rng: np.random.Generator
) -> tuple[float, Weights]:
    """The loss on one example, and its gradient for each weight."""
    tape = Tape(weights)
    outputs = forward(tape, example.graph, *_inputs(example, rng))
    split = partial(np.split, indices_or_sections=[len(outputs[0].logits)])
    total = 0.0
    of_outputs = []
    for output, kinds, shares in zip(
        outputs, split(example.kinds), split(example.weights), strict=True
    ):
        # NumPy is quicker along long rows.
        logits = output.logits[:, : KINDS + len(PLACES)].T.copy()
        total += _cross_entropy(logits[:KINDS], kinds, shares)
        total += _cross_entropy(logits[KINDS:], example.place, _PLACE_WEIGHT * shares)
        gradient = np.zeros_like(output.logits)
        gradient[:, : len(logits)] = logits.T
        of_outputs.append((output.logits, gradient))
    return total, tape.gradients(of_outputs)


def _cross_entropy(logits: Array, truth: Array | int, weights: Array) -> float:
    """The weighted loss. The logits, with a column a voxel, become its gradient."""
    at_truth = truth, np.arange(len(weights))
    logits -= logits.max(axis=0)
    own = logits[at_truth]
    np.exp(logits.clip(-30, 0, out=logits), out=logits)  # Smaller numbers would be slow.
    totals = logits.sum(axis=0)
    logits *= weights / totals
    logits[at_truth] -= weights
    return float(weights @ (np.log(totals) - own))


def _inputs(example: WorldExample, rng: np.random.Generator) -> list[Array]:
    """The two layers' inputs, each row a little off, or missing."""
    has_intensity = rng.random() > _WITHOUT_INTENSITY
    both = []
    for is_ground, voxels in enumerate(example.graph[:2]):
        count = len(voxels.inputs)
        gains = rng.normal(1, _GAIN_DEVIATION, count) * (rng.random(count) > _DROPPED)
        gains /= (1 - _DROPPED) * UNIT
        offsets = rng.normal(0, _OFFSET_DEVIATION, count)
        if not (has_intensity and voxels.inputs[0].any()):
            rows = intensity_inputs(bool(is_ground))
            gains[:rows] = offsets[:rows] = 0
        inputs = np.multiply(voxels.inputs, gains[:, None], dtype=np.float32)
        inputs += offsets[:, None].astype(np.float32)
        both.append(inputs.T)
    return both
