"""The analytic learner on the features of a frozen backbone. Only this part of it needs torch."""

from collections.abc import Mapping
from threading import Lock

import torch

from ...core.scan import Array, Scan
from ...errors import InputError
from ...features.learned import LEAST_WIDTH, LearnedExtractor
from ...networks.backbone import make_backbone
from ...networks.network import scene_inputs
from ...networks.sparse import Grid, select_engine
from ...networks.sparse.select import require_device
from ...networks.weights import final_width, load_weights, read_weights
from ...settings import Settings, thread_count
from ...settings.names import BUILT_IN
from ..gradient.batch import thinned_to_predict
from ..gradient.seeding import seeded
from ..method import State
from ..specification import Specification, WithSamples
from .method import Analytic


class FrozenBackbone:
    """Gives a scan's features, and never changes. Any thread may call it."""

    def __init__(self, settings: Settings, saved: Mapping[str, Array] | None) -> None:
        """`saved` are a loaded model's weights, which stand in for `backbone_weights`."""
        require_device(settings.device)
        torch.set_num_threads(thread_count(settings))
        self._engine = select_engine(settings.engine, settings.device, settings.precision)
        weights = None
        if saved is not None:
            weights = {name: torch.tensor(array) for name, array in saved.items()}
        elif settings.backbone_weights:
            weights = read_weights(settings)
        if weights is not None and settings.backbone in BUILT_IN["backbone"]:
            settings = settings.model_copy(update={"features": final_width(weights)})
        self._settings = settings
        self._lock = Lock()
        # `inputs: descriptors` are a network's, which are of version 1.
        self._extractor = Specification().make_extractor(settings.voxel_size)
        generator = torch.Generator().manual_seed(settings.seed)
        self._module = make_backbone(settings, self._extractor, generator)
        if weights is not None:
            load_weights(self._module, weights, settings, is_saved=saved is not None)
        self._module.requires_grad_(False).eval().to(settings.device)
        self.width = self._module.width

    @torch.no_grad()
    def __call__(self, scan: Scan) -> tuple[Array, Array]:
        """A row of features for each of the backbone's voxels, and each point's row."""
        settings = self._settings
        scan, of_point = thinned_to_predict(scan, settings)
        # One pass takes every core. And a plug-in may keep state, or draw even in eval mode.
        with self._lock, seeded(settings, "frozen backbone"):
            voxels, inputs = scene_inputs(scan, settings, self._extractor)
            features = self._module(inputs, Grid([voxels], self._engine)).float()
            if not features.isfinite().all():
                raise InputError(
                    f"backbone: {settings.backbone} gave features that are not finite: "
                    "check its weights, and that its inputs are those it was trained on"
                )
            return features.cpu().numpy().copy(), voxels.inverse.cpu().numpy()[of_point]

    def weights(self) -> dict[str, Array]:
        """The weights as arrays. NumPy has no bfloat16, and float32 holds it exactly."""
        return {
            name: (value.float() if value.dtype == torch.bfloat16 else value).cpu().numpy()
            for name, value in self._module.state_dict().items()
        }


class AnalyticOnBackbone(Analytic):
    """The learner on a backbone. Its state holds the weights, so a model needs no other file."""

    def __init__(self, settings: Settings, specification: WithSamples) -> None:
        self._backbone = backbone = FrozenBackbone(settings, specification.saved_backbone)
        if backbone.width < LEAST_WIDTH:
            raise InputError(
                f"backbone: {settings.backbone} has a width of {backbone.width}, and analytic "
                f"needs at least {LEAST_WIDTH}: give it more features"
            )
        geometric = specification.make_extractor(settings.voxel_size)
        extractor = LearnedExtractor(geometric, backbone, backbone.width, settings.with_descriptors)
        super().__init__(settings, specification, extractor)

    def state(self) -> State:
        return {**super().state(), "backbone": self._backbone.weights()}
