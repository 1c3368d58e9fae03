"""The settings that a live node starts with. It needs no ROS."""

from collections.abc import Mapping
from typing import Any

from ...settings import Settings, explicit_values


def live_settings(given: Mapping[str, Any]) -> Settings:
    """With the defaults of a robot: no data set, and so most of the world is unknown."""
    values = {"dataset": "none", **explicit_values(given)}
    return Settings(**{"unknown": str(values["dataset"]).lower() == "none", **values})
