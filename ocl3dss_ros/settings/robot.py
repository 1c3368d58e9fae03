"""The settings of a robot: its input and output, frames, body, maps and page."""

import math
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
)

from ..core.classes import name_key
from ..errors import InputError
from .fields import Group, Scope, Text, as_text, comma_list, parsed_by

Corner = tuple[float, float, float]
WEB_PORT = 8733
AUTOMATIC_UP = "auto"  # The same as no value, but it replaces a saved one.
MOUNTING = ("up", "min_range", "body_box", "body_frame")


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
        "Default: auto, which is what TF says, or else z.",
        Scope.USE,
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
        None,
        "The classes that the robot may drive on. It can change while the node runs.",
        Scope.USE,
    )
    free_confidence: float = Group.LIVE(
        0.7,
        "The least summed probability of free_classes that frees a point.",
        Scope.USE,
        ge=0,
        le=1,
    )
    save_period: PositiveFloat = Group.LIVE(
        10.0, "Live: the seconds between saves while labels come. An edit is saved at once."
    )


def box_corners(box: str) -> tuple[Corner, Corner]:
    """The lowest and the highest corner that a value of `body_box` names."""
    try:
        x0, y0, z0, x1, y1, z1 = map(float, box.strip("[]()").split(","))
    except ValueError:
        x0 = y0 = z0 = x1 = y1 = z1 = 0.0
    if not all(0 < size < math.inf for size in (x1 - x0, y1 - y0, z1 - z0)):
        raise InputError(
            "body_box: give the least x,y,z and then the greatest, "
            f"such as -0.5,-0.3,0,0.5,0.3,0.8, not '{box}'"
        )
    return (x0, y0, z0), (x1, y1, z1)


def costs_by_name(costs: str) -> dict[str, int]:
    """The cost of each class that a value of `class_costs` names."""
    found: dict[str, int] = {}
    for item in comma_list(costs):
        name, _, cost = (part.strip() for part in item.rpartition("="))
        if not name or not cost.isdecimal() or len(cost) > 3 or int(cost) > 100:
            raise InputError(
                f"class_costs: give a name and a cost from 0 to 100, as in grass=60, not '{item}'"
            )
        if name_key(name) in map(name_key, found):
            raise InputError(f"class_costs: '{name}' has two costs: give it one")
        found[name] = int(cost)
    return found


def _as_costs(value: Any) -> Any:
    if isinstance(value, dict):
        value = [f"{name}={cost}" for name, cost in value.items()]
    return as_text(value)


_Costs = Annotated[str, BeforeValidator(_as_costs), parsed_by(costs_by_name)]


def _one_name(name: str) -> str:
    if "," in name:
        raise InputError(f"driven_class: give one class's name, without a comma, not '{name}'")
    return name


class RobotSettings(BaseModel):
    """Where the robot is, what belongs to it, and what it remembers."""

    fuse: bool = Group.ROBOT(
        False, "Gather evidence in a map that moves with the robot, which steadies the labels."
    )
    objects: bool = Group.ROBOT(
        False, "Find objects, track them, and tell which of them move. Each gets one class."
    )
    driven_class: Annotated[Text, AfterValidator(_one_name)] | None = Group.ROBOT(
        None, "The class that the ground under the robot's path teaches. A new name makes one."
    )
    deskew: bool = Group.ROBOT(
        True, "Take the lidar's motion out of clouds that have a time for each point, given poses."
    )
    fixed_frame: Text | None = Group.ROBOT(
        None, "The frame that stands still. Default: odom, or else map, or else the root of TF."
    )
    odom_topic: Text | None = Group.ROBOT(
        None, "The nav_msgs/Odometry that serves where TF has no poses. Default: odom."
    )
    min_range: NonNegativeFloat = Group.ROBOT(
        0.0, "Points that are nearer to their sensor, in metres, count as invalid.", Scope.USE
    )
    body_box: Annotated[Text, parsed_by(box_corners)] | None = Group.ROBOT(
        None,
        "Points in this box of body_frame count as invalid: its least x,y,z and its greatest.",
        Scope.USE,
    )
    body_frame: Text | None = Group.ROBOT(
        None,
        "The robot's own frame. Default: base_link, or without it the cloud's frame.",
        Scope.USE,
    )
    min_obstacle_height: PositiveFloat = Group.ROBOT(
        0.1, "Points that are higher above the ground, in metres, do not lie on it."
    )
    max_obstacle_height: PositiveFloat = Group.ROBOT(
        2.0, "Live: the grid leaves out what is higher above the ground, in metres."
    )
    class_costs: _Costs | None = Group.ROBOT(
        None,
        "Live: the grid's cost of each class, from 0 to 100, as in road=0,grass=60. "
        "It can change while the node runs.",
        Scope.USE,
    )
    robot_name: Text | None = Group.ROBOT(
        None,
        "The name that a model keeps with each click and edit, for merges. "
        "Default: the machine's, with the node's namespace.",
    )
    rate: PositiveFloat = Group.ROBOT(
        1.0, "Live: how fast the bag in data is played, as a multiple of its recorded pace."
    )
    web: bool = Group.ROBOT(
        False, "Live: serve the page for seeing and teaching, to this machine alone."
    )
    web_port: Annotated[int, Field(ge=0, le=65535)] | None = Group.ROBOT(
        None, f"The page's port, or 0 for any. Default: this model's last, {WEB_PORT}, or any."
    )
