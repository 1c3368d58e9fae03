"""The town's classes: SemanticKITTI's nine, and what else a robot meets first."""

from ....core.classes import ClassInfo
from ...semantickitti import SemanticKitti

_SIDEWALK = ClassInfo("sidewalk", (140, 90, 255))  # SemanticKITTI's is too dark on a dark screen.

CLASSES = (
    *(_SIDEWALK if info.name == "sidewalk" else info for info in SemanticKitti.classes),
    ClassInfo("ground", (175, 0, 75)),  # Yards, car parks and gravel.
    ClassInfo("person", (255, 30, 30)),
    ClassInfo("object", (50, 255, 255)),  # Boxes, bins, benches and bicycles.
)
CAR, ROAD, SIDEWALK, BUILDING, FENCE, VEGETATION, TRUNK, TERRAIN, POLE = range(9)
GROUND, PERSON, OBJECT = range(9, len(CLASSES))
