"""A backbone and a decoder that gains an output for each new class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .. import plugins
from ..scan import Array, Scan
from ..seeds import keyed_rng
from ..settings import Settings, thread_count
from ..settings.names import BUILT_IN
from ..sparse import Engine, Grid, Voxels, voxelise
from .decoders import ConvDecoder, LanguageDecoder
from .described import BACKBONE_CHANNELS, Described, described_inputs
from .inputs import CHANNELS, voxel_inputs
from .transformer import TransformerDecoder
from .unet import UNet


class Voxelised(NamedTuple):
    voxels: Voxels
    inputs: Tensor


class Output(NamedTuple):
    """A row for each voxel of the scenes, in their order."""

    features: Tensor
    scores: Tensor


def voxelised(scan: Scan, settings: Settings) -> Voxelised:
    voxels = voxelise(scan.xyz, settings.voxel_size, settings.device)
    coords, inverse = voxels.coords.cpu().numpy(), voxels.inverse.cpu().numpy()
    if settings.inputs == "descriptors":
        inputs = described_inputs(
            scan, coords, inverse, settings.voxel_size, thread_count(settings)
        )
    else:
        inputs = voxel_inputs(settings.inputs, scan, coords, inverse, settings.voxel_size)
    return Voxelised(voxels, torch.from_numpy(inputs).to(settings.device))


def _backbone(settings: Settings, generator: torch.Generator) -> UNet | Described:
    if settings.inputs != "descriptors":
        return _named_backbone(settings, CHANNELS[settings.inputs], generator)
    inner = _named_backbone(settings, BACKBONE_CHANNELS, generator)
    return Described(inner, inner.width, generator)


def _named_backbone(settings: Settings, channels: int, generator: torch.Generator) -> UNet:
    if settings.backbone in BUILT_IN["backbone"]:
        return UNet(settings.backbone, channels, generator, settings.features, settings.recompute)
    # Its layers draw from torch's own generator, which must follow the seed too.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(generator.initial_seed())
        return plugins.load("backbone", settings.backbone)(settings, channels)


class Network(nn.Module):
    """`text_width` makes the scores cosines with text embeddings of that width."""

    def __init__(self, settings: Settings, text_width: int | None = None) -> None:
        super().__init__()
        self._seed, self._device = settings.seed, settings.device
        self.classes: list[int] = []
        self.backbone = _backbone(settings, self._generator("backbone"))
        width, generator = self.backbone.width, self._generator("decoder")
        self.decoder: ConvDecoder | LanguageDecoder | TransformerDecoder
        if settings.decoder == "transformer":
            self.decoder = TransformerDecoder(width, text_width is not None, generator)
        elif text_width:
            self.decoder = LanguageDecoder(width, text_width, generator)
        else:
            self.decoder = ConvDecoder(width, generator)
        self.to(self._device)
        self._momenta = [norm.momentum for norm in self._norms()]

    def pace_statistics(self, updates: int) -> None:
        """Batch norm's memory is short at first, or a short run would predict with its defaults."""
        for norm, momentum in zip(self._norms(), self._momenta, strict=True):
            norm.momentum = momentum and max(momentum, 4 / (updates + 4))

    def add_class(self, class_id: int, text: Array | None = None) -> None:
        embedding = None if text is None else torch.tensor(text)
        self.decoder.add_class(self._generator("class", class_id), embedding)
        self.decoder.to(self._device)
        self.classes.append(class_id)

    def columns(self, classes: Sequence[int]) -> list[int]:
        return [1 + self.classes.index(class_id) for class_id in classes]

    def forward(self, scenes: Sequence[Voxelised], engine: Engine) -> Output:
        grid = Grid([scene.voxels for scene in scenes], engine)
        inputs = [scene.inputs for scene in scenes]
        # cat would copy a lone scene too, and its descriptors take 50 MB.
        features = self.backbone(torch.cat(inputs) if len(inputs) > 1 else inputs[0], grid)
        return Output(features, self.decoder(features, grid.sizes))

    def weights(self) -> dict[str, Array]:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def set_weights(self, weights: dict[str, Array]) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    def _norms(self) -> list[nn.BatchNorm1d]:
        return [module for module in self.modules() if isinstance(module, nn.BatchNorm1d)]

    def _generator(self, part: str, *position: int) -> torch.Generator:
        seed = keyed_rng(self._seed, f"{part} weights", *position).integers(np.iinfo(np.int64).max)
        return torch.Generator().manual_seed(int(seed))
