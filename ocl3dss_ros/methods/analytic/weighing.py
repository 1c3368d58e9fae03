"""How much each of a class's lessons weighs, and how much the class was taught in all."""

from collections.abc import Mapping

from ..specification import DecisionRuleV2
from .samples import Lesson
from .taught import Taught


def weighed_lessons(taught: Taught, rule: DecisionRuleV2) -> list[tuple[Lesson, float]]:
    """A class's lessons, with their weights. A few clicks weigh as much as all of its scans."""
    scans, clicks, count, camera, start = taught
    if scans or (camera and not start):
        share = min(count / rule.overruling_clicks, 1)
    else:
        share = _share_beside(start, count, rule) if start else 1
    seen = rule.camera_beside_scans if scans or start else 1.0
    own = [(scans, 1.0), (clicks, share), (camera, seen)]
    lessons = [(lesson, weight) for lesson, weight in own if lesson]
    if start:
        taught_here = _share_beside(
            start, evidence(taught._replace(camera=None, start=None), rule), rule
        )
        left = 1 - (1 - rule.start_least_weight) * taught_here**2
        lessons += [(lesson, weight * left) for lesson, weight in weighed_lessons(start, rule)]
    return lessons


def _share_beside(start: Taught, clicks: float, rule: DecisionRuleV2) -> float:
    """What so many clicks weigh beside a start, from 0 to 1.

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


def mean_evidence(taught: Mapping[int, Taught], rule: DecisionRuleV2) -> float:
    """Over the classes."""
    return sum(evidence(each, rule) for each in taught.values()) / len(taught) if taught else 1


def is_from_clicks(taught: Taught) -> bool:
    """Whether it has nothing else."""
    return not (taught.scans or taught.camera) and (
        not taught.start or is_from_clicks(taught.start)
    )
