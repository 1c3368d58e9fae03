"""The settings of the live node."""

from pydantic import BaseModel

from .types import Text, about


class LiveSettings(BaseModel):
    topic: Text | None = about(None, "Live: the input cloud. Default: points.")
    up: Text = about("z", "Live: the sensor's axis that points up, such as -y, or a vector x,y,z.")
    keep_fields: Text | None = about(None, "Live: the input's fields to carry into segmented.")
