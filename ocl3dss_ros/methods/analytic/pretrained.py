"""The analytic learner on the features of the pretrained network."""

from ...features.pretrained import PretrainedExtractor
from ...features.pretrained.weights import SHIPPED, read_weights
from ...settings import Settings, thread_count
from ..method import State
from ..specification import WithSamples
from .method import Analytic


class AnalyticOnPretrained(Analytic):
    """Its state holds the weights, so a release with other ones leaves a saved model as it is."""

    def __init__(self, settings: Settings, specification: WithSamples) -> None:
        path = settings.backbone_weights or SHIPPED
        self._weights = specification.saved_backbone or read_weights(path)
        threads = thread_count(settings)
        extractor = PretrainedExtractor.of(settings.voxel_size, self._weights, threads)
        super().__init__(settings, specification, extractor)

    def state(self) -> State:
        return {**super().state(), "backbone": self._weights}
