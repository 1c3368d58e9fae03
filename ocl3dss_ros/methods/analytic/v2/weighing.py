"""What each of a class's sources weighs in a solve, and which samples the clicks overrule."""

from collections.abc import Mapping
from typing import TypeAlias

from ....core.scan import Array
from ....features.extractor import TiledExtractor
from ...specification import DecisionRuleV2
from ..neighbourhood import Neighbourhood
from ..samples import Taught, WeightedSources

Overruled: TypeAlias = dict[int, Array]  # By `id()` of a source's positives: those left out.
_SAMPLES_FOR_SHARE = 256  # Enough of a source's to tell what share of it lies near clicks.


def weighted_sources(taught: Taught, rule: DecisionRuleV2) -> WeightedSources:
    """A class's sources, with their weights. A few clicks weigh as much as all of its scans."""
    scans, clicks, click_count, camera, start, _ = taught
    if scans or (camera and not start):
        click_weight = min(click_count / rule.overruling_clicks, 1)
    else:
        click_weight = _weight_beside(start, click_count, rule) if start else 1
    camera_weight = rule.camera_beside_scans if scans or start else 1.0
    own = [(scans, 1.0), (clicks, click_weight), (camera, camera_weight)]
    sources = [(source, weight) for source, weight in own if source]
    if start:
        own_evidence = evidence(taught._replace(camera=None, start=None), rule)
        factor = 1 - (1 - rule.start_least_weight) * _weight_beside(start, own_evidence, rule) ** 2
        sources += [(source, weight * factor) for source, weight in weighted_sources(start, rule)]
    return sources


def _weight_beside(start: Taught, clicks: float, rule: DecisionRuleV2) -> float:
    """The weight of that many clicks beside a start, from 0 to 1.

    A broad start's samples lie thin, so light clicks overrule it wherever things are like them.
    Heavy ones would gain nothing there, and spoil what it knows of other places.
    """
    breadth = min(evidence(start, rule) / rule.start_broad_evidence, 1)
    whole = (1 - breadth) * rule.overruling_clicks + breadth * (clicks + rule.start_halfway_clicks)
    return min(clicks / whole, 1)


def evidence(taught: Taught, rule: DecisionRuleV2) -> float:
    """How much a class was taught, in clicks."""
    own = taught.click_count + rule.clicks_a_scan * (taught.scan_count + taught.image_count)
    return own + (evidence(taught.start, rule) if taught.start else 0)


def overruled(
    taught: Mapping[int, Taught], extractor: TiledExtractor, rule: DecisionRuleV2
) -> Overruled:
    """The samples of a start or a camera that clicks contradict. A solve leaves those out.

    Weights alone overrule a class whose samples lie thin, but not one that has most of them on the
    very thing that was clicked. A start's own clicks go on overruling what they did.
    """
    starts = {class_id: each.start for class_id, each in taught.items() if each.start}
    masks = overruled(starts, extractor, rule) if starts else {}
    weaker = [
        (class_id, source.positives)
        for class_id, each in taught.items()
        for source in each._replace(scans=None, clicks=None).sources
    ]
    for class_id, each in taught.items():
        if weaker and each.clicks:
            clicked = Neighbourhood(each.clicks.positives, extractor, rule.click_reach)
            shares = [clicked.contains(s.part(0, _SAMPLES_FOR_SHARE)).mean() for _, s in weaker]
            own = [share for (n, _), share in zip(weaker, shares, strict=True) if n == class_id]
            for (_, samples), share in zip(weaker, shares, strict=True):
                if share > max([rule.overruled_share, *own]):
                    masks[id(samples)] = masks.get(id(samples), False) | clicked.contains(samples)
    return masks
