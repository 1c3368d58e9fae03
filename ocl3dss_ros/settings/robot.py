"""The settings of a robot: its frames, body, maps and page. No checkpoint holds them."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from ..core.classes import name_key
from ..errors import InputError
from .fields import Group, Text, as_text, comma_list, parsed_by

Corner = tuple[float, float, float]
WEB_PORT = 8733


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


class RobotSettings(BaseModel):
    """Where the robot is, what belongs to it, and what it remembers."""

    fuse: bool = Group.ROBOT(
        False, "Gather evidence in a map that moves with the robot, which steadies the labels."
    )
    fixed_frame: Text | None = Group.ROBOT(
        None, "The frame that stands still. Default: odom, or else map, or else the root of TF."
    )
    odom_topic: Text | None = Group.ROBOT(
        None, "The nav_msgs/Odometry that serves where TF has no poses. Default: odom."
    )
    min_range: NonNegativeFloat = Group.ROBOT(
        0.0, "Points that are nearer to their sensor, in metres, count as invalid."
    )
    body_box: Annotated[Text, parsed_by(box_corners)] | None = Group.ROBOT(
        None, "Points in this box of body_frame count as invalid: its least x,y,z and its greatest."
    )
    body_frame: Text | None = Group.ROBOT(
        None, "The robot's own frame. Default: base_link, or without it the cloud's frame."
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
    )
    web: bool = Group.ROBOT(
        False, "Live: serve the page for seeing and teaching, to this machine alone."
    )
    web_port: Annotated[int, Field(ge=0, le=65535)] | None = Group.ROBOT(
        None, f"The page's port, or 0 for any. Default: {WEB_PORT}, or any if that is taken."
    )
