"""What a model's predictions depend on, beside its settings and what it has learned.

Every checkpoint holds its model's. A file that lacks a constant gets its default, so the defaults
of version 1, whose first files hold none, never change.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pydantic import BaseModel, Field

if TYPE_CHECKING:
    from ..features.extractor import Extractor, TiledExtractor
    from ..settings import Settings


class DecisionRule(BaseModel, frozen=True, extra="forbid"):
    """The constants by which version 1 of the analytic learner gets from its sums to a label."""

    least_penalty: float = 4e-6  # The ridge penalty for each feature and unit of weight.
    added_penalty: float = 8e-3  # What is added to it, divided by the number of labels.
    most_penalty: float = 3e-5
    clicks_to_scans: float = 20
    """All the scans of a class weigh as much as one click, or as one in this many of all clicks."""
    own_score: float = 0.7  # A class's mean score on its own samples: the scale of those below.
    segment_share: float = 0.3  # The part of a voxel's smoothed score that its segment gives.
    window_share: float = 0.2  # The part that its window gives.
    context_limit: float = 0.3  # The most that they take away, so a small, clear thing survives.
    vote_sharpness: float = 12  # The inverse temperature of the voxels' votes on the class shares.
    least_share: float = 0.01  # Added to every share, so that a class without votes can still win.
    prior_weight: tuple[float, float] = (0.08, 0.06)  # Of a share's logarithm: raised, and ground.
    few_labels: float = 1000  # Scores from fewer are noisier, so the shares then count for more.
    most_reliance: float = 2.5  # The largest factor by which they do.
    least_known: tuple[float, float] = (0.36, 0.56)  # A lower sum of scores is unknown, by layer.
    confidence_sharpness: float = 7  # The inverse temperature of the softmax for the confidence.


class SharedRule(BaseModel, frozen=True, extra="forbid"):
    """The constants that versions 2 and 3 have in common, with the values of version 2."""

    click_reach: float = 0.75
    """The quantile of the gaps between clicked samples, within which another is near them."""
    overruled_share: float = 0.1
    """If more of a class's samples are near another class's clicks, those are left out."""
    background_weight: float = 4  # The most that it weighs in a detector, whose class weighs 1.
    detector_penalty: tuple[float, float] = (3e-5, 3e-3)  # The least, and what is added.
    detector_noise: float = 0.2  # Taken from each detector's score, so that many do not add up.
    segment_share: float = 0.35  # The part of a voxel's smoothed score that its segment gives.
    window_share: float = 0.25  # The part that its window gives.
    context_limit: float = 0.3  # The most that they take away, so a small, clear thing survives.
    vote_sharpness: float = 12  # The inverse temperature of the voxels' votes on the class shares.
    least_share: float = 0.025  # Added to every share, so that a class without votes can still win.
    prior_weight: tuple[float, float] = (0.09, 0.05)  # Of a share's logarithm: raised, and ground.
    sharpness: tuple[float, float] = (7, 7)  # The final softmax's inverse temperature, by layer.
    least_known: float = 0.25  # The sum of the detectors' scores at which a voxel is half known.
    known_sharpness: tuple[float, float] = (20, 7)
    """The slope of the logistic that says how known it is. Untaught objects' feet mimic ground."""
    added_caution: float = 6
    """`prior_weight` and `least_known` grow by this over a class's number of clicks."""
    most_caution: float = 1.6  # The most that they are multiplied by.


class DecisionRuleV2(SharedRule, frozen=True):
    """The constants by which version 2 gets from its samples to probabilities."""

    least_penalty: float = 5e-6  # The ridge penalty for each feature and class.
    added_penalty: float = 4e-4  # What is added to it, divided by a class's mean number of clicks.
    clicks_a_scan: float = 10  # What a labelled scan counts as, in that number.
    overruling_clicks: float = 3  # The clicks that weigh as much as all scans. More share that.
    camera_beside_scans: float = 0.25  # The weight of a camera's samples beside labels or a start.
    start_least_weight: float = 0.5  # The start's weight once a class has been taught much here.
    start_broad_evidence: float = 500  # A start is broad if it was taught as much, in clicks.
    start_halfway_clicks: float = 8  # The clicks that have half their final weight beside that.
    own_score: float = 0.8  # What each class's score on its own samples is scaled towards.


class DecisionRuleV3(SharedRule, frozen=True):
    """The constants by which version 3 does. Evidence is counted in clicks."""

    least_penalty: float = 1e-5  # The ridge penalty for each feature and class.
    added_penalty: float = 3e-4  # What is added to it, divided by the lesser evidence of a pair.
    clicks_an_amount: float = 0.33  # The evidence of a scan in which one point has the class.
    most_evidence: float = 40  # That any one source of a class has.
    camera_trust: float = 0.25  # The share of its evidence that a camera gets.
    scene_weight: float = 0.2  # Of the covariance of a class's background, beside the class.
    shortlist: int = 9  # The most classes that compete for a voxel.
    contested_gap: float = 0.8  # How far under the best detector's score theirs may lie.
    adaptation: float = 1.8  # The weight of the ridge that is fitted to the cloud's own votes.
    adaptation_penalty: float = 0.03
    anchor_reach: float = 0.1  # The mean squared difference of descriptors where a bonus ends.
    anchor_bonus: float = 4  # For a voxel that is just like the mean of a click.
    prior_weight: tuple[float, float] = (0.15, 0.08)
    sharpness: tuple[float, float] = (1.7, 2.4)
    familiar_share: float = 0.5
    """A class knows paving, growth or a place if that is this share of a click or a source."""
    untaught_cover: float = 6  # What its detector loses on a cover that it does not know.
    untaught_place: float = 2  # The same indoors, or outdoors.


# For the backbone pretrained, whose detectors are surer.
PRETRAINED_RULE = DecisionRuleV3(
    least_penalty=3e-5,
    most_evidence=20,
    scene_weight=0.5,
    shortlist=6,
    overruled_share=0.03,
    contested_gap=0.7,
    adaptation_penalty=0.1,
    anchor_reach=0.15,
    anchor_bonus=2.5,
    least_share=0.01,
    prior_weight=(0.135, 0.09),
)


class Specification(BaseModel, frozen=True, extra="forbid"):
    """Version 1: of every network, and of the first analytic models."""

    extractor: Literal["geometric"] = "geometric"
    version: Literal[1] = 1
    decision: DecisionRule = DecisionRule()

    def make_extractor(self, voxel_size: float) -> "Extractor":
        from ..features.geometric.v1 import GeometricExtractor  # Numba is slow to import.

        return GeometricExtractor(voxel_size)


class SampledSpecification(BaseModel, frozen=True, extra="forbid"):
    """Of an analytic model that keeps samples. Its versions have the same descriptors."""

    extractor: Literal["geometric"] = "geometric"
    saved_backbone: dict[str, Any] | None = Field(default=None, exclude=True, repr=False)
    """The weights of a loaded model's backbone, which the file has in its method's state."""

    def make_extractor(self, voxel_size: float) -> "TiledExtractor":
        from ..features.geometric.v2 import GeometricExtractorV2

        return GeometricExtractorV2(voxel_size)


class SpecificationV2(SampledSpecification, frozen=True):
    """Version 2: one ridge for all classes."""

    version: Literal[2] = 2
    decision: DecisionRuleV2 = DecisionRuleV2()


class SpecificationV3(SampledSpecification, frozen=True):
    """Version 3, of a new analytic model: a ridge for each pair of classes."""

    version: Literal[3] = 3
    decision: DecisionRuleV3 = DecisionRuleV3()


WithSamples: TypeAlias = SpecificationV2 | SpecificationV3
AnySpecification: TypeAlias = Specification | WithSamples


def new_specification(settings: "Settings") -> AnySpecification:
    """The specification of a new model."""
    if settings.strategy != "analytic":
        return Specification()
    if settings.backbone == "pretrained":
        return SpecificationV3(decision=PRETRAINED_RULE)
    return SpecificationV3()


def saved_specification(state: Mapping[str, Any]) -> AnySpecification:
    """The specification in a learner's state. Raises ValueError for an unknown one."""
    saved = state["specification"]
    if saved.get("version") not in (2, 3):
        return Specification(**saved)
    kind = SpecificationV2 if saved["version"] == 2 else SpecificationV3
    return kind(**saved, saved_backbone=state["method"].get("backbone"))
