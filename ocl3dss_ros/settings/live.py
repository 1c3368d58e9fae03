"""The settings of the live node."""

import math
from typing import Annotated

from pydantic import AfterValidator, BaseModel, PositiveFloat

from ..errors import InputError
from .fields import Group, Text, comma_list


def up_vector(up: str) -> tuple[float, float, float]:
    """The unit vector that a value of `up` names."""
    sign = -1.0 if up.startswith("-") else 1.0
    axis = up.lstrip("+-")
    try:
        if axis in ("x", "y", "z"):
            x, y, z = (sign if axis == name else 0.0 for name in "xyz")
        else:
            x, y, z = map(float, up.strip("[]()").split(","))
    except ValueError:
        x = y = z = 0.0
    length = math.hypot(x, y, z)
    if not 0 < length < math.inf:
        raise InputError(f"up: give an axis such as z or -y, or a vector x,y,z, not '{up}'")
    return x / length, y / length, z / length


def lidar_topics(topic: str | None) -> list[str]:
    """The names in a value of `topic`, or else the default."""
    return comma_list(topic or "") or ["points"]


def _direction(up: str) -> str:
    up = "y" if up == "True" else up.lower()  # To ROS's YAML, y means yes.
    up_vector(up)
    return up


class LiveSettings(BaseModel):
    """The live node's input and output. `segment` shares those that are not marked Live."""

    topic: Text | None = Group.LIVE(
        None,
        "The input cloud, live (default: points) or in a bag. A comma list for several lidars.",
    )
    up: Annotated[Text, AfterValidator(_direction)] = Group.LIVE(
        "z",
        "The sensor's axis that points up (-y for a camera), or a vector x,y,z. "
        "Default: what TF says, or else z.",
    )
    keep_fields: Text | None = Group.LIVE(
        None, "The input's fields to carry along: a comma list, or all."
    )
    label_field: Text | None = Group.LIVE(
        None,
        "The field with the labels: of the live input, to learn from it, or of a folder's clouds.",
    )
    label_wait: PositiveFloat = Group.LIVE(
        10.0, "Live: the seconds for which a cloud is kept for labels that come after it."
    )
    teach_class: Text | None = Group.LIVE(
        None, "Live: the class that clicks teach. It can change while the node runs."
    )
    free_classes: Text | None = Group.LIVE(
        None, "The classes that the robot may drive on. It can change while the node runs."
    )
    free_confidence: float = Group.LIVE(
        0.7, "The least summed probability of free_classes that frees a point.", ge=0, le=1
    )
    save_period: PositiveFloat = Group.LIVE(
        10.0, "Live: the seconds between saves, while there is something new to save."
    )
