"""From a scan to fixed features, which the analytic learner and the networks both read."""

from collections.abc import Callable

from .extractor import Extractor
from .geometric.v1 import GeometricExtractor

EXTRACTORS: dict[tuple[str, int], Callable[[float], Extractor]] = {
    ("geometric", 1): GeometricExtractor,
}
"""By the name and version in a model's specification. Each takes the voxel size."""
