"""A backbone and a decoder that gains an output for each new class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..core.scan import Array, Scan
from ..core.seeds import keyed_rng
from ..features.extractor import Extractor
from ..settings import Settings
from .backbone import descriptor_inputs, make_backbone, voxel_inputs
from .decoders import ConvDecoder, LanguageDecoder
from .sparse import Engine, Grid, Voxels, voxelise
from .transformer import TransformerDecoder
from .weights import load_weights, read_weights


class SceneInputs(NamedTuple):
    """One scan's voxels, with a row of inputs for each."""

    voxels: Voxels
    inputs: Tensor


class Output(NamedTuple):
    """What a network gives: a row for each voxel of the scenes, in their order."""

    features: Tensor
    scores: Tensor


def scene_inputs(scan: Scan, settings: Settings, extractor: Extractor) -> SceneInputs:
    """Make a scan ready for a network."""
    voxels = voxelise(scan.xyz, settings.voxel_size, settings.device)
    coords = voxels.coords.cpu().numpy()
    inverse = voxels.inverse.cpu().numpy()
    if settings.inputs == "descriptors":
        inputs = descriptor_inputs(scan, coords, inverse, settings, extractor)
    else:
        inputs = voxel_inputs(settings.inputs, scan, coords, inverse, settings.voxel_size)
    return SceneInputs(voxels, torch.from_numpy(inputs).to(settings.device))


class Network(nn.Module):
    """A backbone and a decoder. `text_width` makes the scores cosines with text embeddings."""

    def __init__(self, settings: Settings, extractor: Extractor, text_width: int = 0) -> None:
        super().__init__()
        self.classes: list[int] = []
        self.extractor = extractor
        self._settings = settings
        self.backbone = make_backbone(settings, extractor, self._generator("backbone"))
        if settings.freeze_backbone:
            self.backbone.requires_grad_(False).eval()
        width = self.backbone.width
        generator = self._generator("decoder")
        self.decoder: ConvDecoder | LanguageDecoder | TransformerDecoder
        if settings.decoder == "transformer":
            self.decoder = TransformerDecoder(width, text_width > 0, generator)
        elif text_width:
            self.decoder = LanguageDecoder(width, text_width, generator)
        else:
            self.decoder = ConvDecoder(width, generator)
        self.to(settings.device)
        self._momenta = [norm.momentum for norm in self._norms()]

    def load_backbone(self) -> None:
        """Start from `backbone_weights`, if that is set."""
        if self._settings.backbone_weights:
            load_weights(self.backbone, read_weights(self._settings), self._settings)

    def train(self, mode: bool = True) -> "Network":
        """A frozen backbone keeps its batch norm's statistics, and drops nothing out."""
        super().train(mode)
        if self._settings.freeze_backbone:
            self.backbone.eval()
        return self

    def warm_up_momentum(self, updates: int) -> None:
        """Raise batch norm's momentum at first, or a short run would predict with its defaults."""
        for norm, momentum in zip(self._norms(), self._momenta, strict=True):
            norm.momentum = momentum and max(momentum, 4 / (updates + 4))

    def add_class(self, class_id: int, text: Array | None = None) -> None:
        embedding = None if text is None else torch.tensor(text)
        self.decoder.add_class(self._generator("class", class_id), embedding)
        self.decoder.to(self._settings.device)
        self.classes.append(class_id)

    def columns(self, classes: Sequence[int]) -> list[int]:
        return [1 + self.classes.index(class_id) for class_id in classes]

    def forward(self, scenes: Sequence[SceneInputs], engine: Engine) -> Output:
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
        rng = keyed_rng(self._settings.seed, f"{part} weights", *position)
        return torch.Generator().manual_seed(int(rng.integers(np.iinfo(np.int64).max)))
