"""Teaching from RViz: clicks, and the held cloud that they go to."""

from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ...cloud_fields import turned, upright
from ...errors import InputError
from ...settings import Settings
from ..cloud import to_cloud
from ..legend import LATCHED
from .labels import require_frame
from .learning import Learning
from .segmenting import Cloud, Segmenting
from .status import Status, cause_of

Action = Callable[[], str]


class Clicking:
    """Each public method notes how things stand now, and returns what the learning thread does."""

    def __init__(
        self,
        node: Node,
        status: Status,
        segmenting: Segmenting,
        learning: Learning,
        settings: Callable[[], Settings],
    ) -> None:
        self.held: Cloud | None = None
        self.last_click = ""
        self._node, self._status, self._settings = node, status, settings
        self._segmenting, self._learning = segmenting, learning
        self._teaching = node.create_publisher(PointCloud2, "teaching", LATCHED)

    def click(self, click: PointStamped) -> Action:
        cloud, name = self.held or self._segmenting.newest, self._settings().teach_class
        is_paused = self._learning.is_paused

        def teach() -> str:
            try:
                if is_paused:
                    raise InputError("learning is paused: call resume")
                self._teach(cloud, click, name)
            except Exception as error:
                self.last_click = f"click refused: {cause_of(error)}"
                self._status.warn(self.last_click, throttle=False)
                self._status.count("clicks_refused")
            else:
                self.last_click = f"taught {name}"
                self._status.count("clicks")
                self._node.get_logger().info(self.last_click)
                self._changed()
            return self.last_click

        return teach

    def hold(self) -> Action:
        self.held = self._segmenting.newest

        def show() -> str:
            if not self._show():
                raise InputError("there is no cloud to hold yet")
            return f"clicks go to the cloud on {self._teaching.topic_name}"

        return show

    def release(self) -> Action:
        held, self.held = self.held, None

        def clear() -> str:
            if held:
                nothing = {name: np.empty(0, np.float32) for name in ("x", "y", "z", "rgb")}
                self._teaching.publish(to_cloud(held.header, nothing))
            return "clicks go to the newest cloud"

        return clear

    def undo(self) -> Action:
        return self._changing(lambda: self._learning.learner.undo(), "undid the last click")

    def forget(self) -> Action:
        name = self._settings().teach_class
        return self._changing(
            lambda: self._learning.learner.forget(_chosen(name)), f"forgot {name}"
        )

    def reset(self) -> Action:
        return self._changing(self._learning.reset)

    def close(self) -> None:
        self._node.destroy_publisher(self._teaching)

    def _teach(self, cloud: Cloud | None, click: PointStamped, name: str | None) -> None:
        if cloud is None:
            raise InputError("no cloud has arrived yet")
        require_frame(click.header.frame_id, cloud.header.frame_id, "set RViz's Fixed Frame to")
        up, position = self._settings().up, np.array([click.point.x, click.point.y, click.point.z])
        self._learning.learner.teach(upright(cloud.scan, up), turned(position, up), _chosen(name))

    def _changing(self, change: Callable[[], str | None], done: str = "") -> Action:
        def action() -> str:
            answer = change() or done
            self._changed()
            return answer

        return action

    def _changed(self) -> None:
        self._learning.mark_unsaved()
        self._show()

    def _show(self) -> bool:
        if held := self.held:
            _, fields = held.segmented(self._learning.learner, self._settings())
            self._teaching.publish(to_cloud(held.header, fields, held.height))
        return held is not None


def _chosen(name: str | None) -> str:
    if not name:
        raise InputError("no class is chosen: set the parameter teach_class")
    return name
