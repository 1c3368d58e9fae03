"""The network: a sparse U-Net over cubes and over a top view, between two layers of each voxel.

Saved models hold its weights, so a released network never changes.
"""

from typing import NamedTuple

from ...core.scan import Array
from .graph import Graph, GraphLevel, InputLayer
from .layers import Layers

LAYER_NAMES = ("raised", "ground")
FEATURES = 32  # Of a voxel, in the last hidden layer.
_LOGITS = 32  # The kinds, the places, and padding.
_STEM = 32
_SMALL_CUBES = 32
_CUBES = 64
_COLUMNS = (32, 64, 64, 96, 128)  # From the finest to the coarsest.


class LayerOutputs(NamedTuple):
    """What it says of one layer's voxels, with a row a voxel."""

    features: Array
    logits: Array


def forward(layers: Layers, graph: Graph, raised: Array, ground: Array) -> list[LayerOutputs]:
    """The outputs of the two layers, from their inputs as floats."""
    raised = layers.linear("raised", raised, _STEM)
    ground = layers.linear("ground", ground, _STEM)
    of_raised, of_ground = context_of(layers, graph, raised, ground)
    return [
        head(layers, "raised", graph.raised, raised, of_raised),
        head(layers, "ground", graph.ground, ground, of_ground),
    ]


def context_of(layers: Layers, graph: Graph, raised: Array, ground: Array) -> list[Array]:
    """The U-Net: from each voxel's own features, to those of each layer's cells."""
    small_cubes, large_cubes = graph.cubes
    small = layers.linear("small", layers.mean(raised, graph.raised.cells), _SMALL_CUBES)
    small = _block(layers, "small.down", small, small_cubes)
    large = layers.linear("large", layers.highest(small, large_cubes.of_finer), _CUBES)
    large = _block(layers, "large.down", large, large_cubes)

    pillars = [*map(layers.highest, (small, large), graph.column_of_cube)]
    fine, coarse = _top_view(layers, graph, layers.mean(ground, graph.ground.cells), pillars)

    context = layers.linear("large.context", coarse, _CUBES, relu=False)
    large = layers.linear("large.joined", large, _CUBES, context, graph.column_of_cube[1])
    large = _block(layers, "large.up", large, large_cubes)
    context = layers.linear("small.context", large, FEATURES, relu=False)
    small = layers.linear("small.joined", small, FEATURES, context, large_cubes.of_finer, False)
    context = layers.linear("small.pillar", fine, FEATURES, relu=False)
    small = layers.linear("small.mixed", small, FEATURES, context, graph.column_of_cube[0])
    small = _block(layers, "small.up", small, small_cubes)
    return [small, fine]


def _top_view(layers: Layers, graph: Graph, ground: Array, pillars: list[Array]) -> list[Array]:
    """The features of the two finest sizes of columns, after they saw the coarsest."""
    down: list[Array] = []
    for number, (level, width) in enumerate(zip(graph.columns, _COLUMNS, strict=True)):
        name = f"columns{number}"
        finer = layers.mean(down[-1], level.of_finer) if down else ground
        standing = None
        if number < len(pillars):
            standing = layers.linear(f"{name}.pillar", pillars[number], width, relu=False)
        x = layers.linear(name, finer, width, standing)
        down.append(_block(layers, f"{name}.down", x, level))
    up: list[Array] = []
    for number, x in reversed([*enumerate(down)]):
        name = f"columns{number}"
        if up:
            width = _COLUMNS[number]
            context = layers.linear(f"{name}.context", up[0], width, relu=False)
            parents = graph.columns[number + 1].of_finer
            x = layers.linear(f"{name}.joined", x, width, context, parents)
        up.insert(0, _block(layers, f"{name}.up", x, graph.columns[number]))
    return up[:2]


def _block(layers: Layers, name: str, x: Array, level: GraphLevel) -> Array:
    """A residual block with a separable convolution."""
    around = layers.convolve(f"{name}.window", x, level.windows)
    return layers.linear(f"{name}.residual", around, x.shape[1], x)


def head(
    layers: Layers, name: str, voxels: InputLayer, own: Array, of_cells: Array
) -> LayerOutputs:
    """A layer's outputs, from each voxel's own features, its cell's and its segment's."""
    context = layers.linear(f"{name}.context", of_cells, FEATURES, relu=False)
    x = layers.linear(f"{name}.joined", own, FEATURES, context, voxels.cells)
    segments = layers.linear(
        f"{name}.segment", layers.mean(x, voxels.segments), FEATURES, relu=False
    )
    features = layers.linear(f"{name}.features", x, FEATURES, segments, voxels.segments)
    return LayerOutputs(features, layers.linear(f"{name}.logits", features, _LOGITS, relu=False))
