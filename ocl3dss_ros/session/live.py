"""The session of a robot: streams of clouds and labels, clicks from RViz, and the held cloud."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ..camera.words import CHECKSUM, is_from_camera
from ..core.scan import OTHER, Array, Position, checked_position
from ..errors import InputError
from ..frames.tf import ESTIMATED
from ..geometry.rigid import transformed
from ..io.labels import Pair, Pairing, labels_in_clouds, stamp_of
from ..io.pointcloud2 import Cloud, column, frame_of
from ..learner.learner import Learner
from ..mapping.costmap import CostGrid, cost_grid
from ..mapping.fusion import map_fields
from ..pipeline import Result
from .clicks import ClickedCloud, find_clicked, fingerprint
from .segmenter import Segmenter
from .session import Session
from .status import Status
from .store import Store

_SILENCE = 3.0  # Seconds without a cloud, after which the node says why there may be none.
_LULL = 1.0  # Seconds without a cloud, after which the page does not wait for the next one.
_MAP_PERIOD = 1.0  # Seconds from one fused cloud to the next. It is several times a scan's size.
_MIN_PAGE_PERIOD = 0.2  # Seconds between the clouds that a browser asks for.
_MAX_PAGE_PERIOD = 2.0
_PAGE_RECOVERY = 0.98  # The period's factor at each poll without a dropped cloud.


class HeldCloud(NamedTuple):
    """A cloud that is kept still, with its frames as they were: TF soon forgets them."""

    cloud: Cloud
    poses: dict[str, Array]  # Of other frames, in the cloud's.


class MapOutput(NamedTuple):
    """The maps after a cloud. They are in `frame`, to which `to_frame` leads from the grid's."""

    frame: str
    to_frame: Array
    grid: CostGrid
    fields: dict[str, Array] | None  # Of the fused cloud, when that is due.


class LiveSession(Session):
    """`on_result` gets each result on the thread that fuses.

    `on_held` gets the header, fields and height of the held cloud whenever its labels change.
    """

    def __init__(self, learner: Learner, store: Store, status: Status, topics: list[str]) -> None:
        self.on_result: Callable[[Result], object] = lambda _: None
        self.on_held: Callable[[Any, dict[str, Array], int], object] = lambda *_: None
        self.topics = topics
        self.fixed_frame = ""  # Of the last cloud that was fused.
        self.silence = ""  # Why no cloud comes, as the node has found out.
        self._frame_ids = dict.fromkeys(topics, "")
        self._heard_at = dict.fromkeys(topics, time.monotonic())
        self._held: list[HeldCloud] = []
        self._pairing = Pairing(learner.settings.label_wait)
        self._pairing_lock = Lock()
        self._is_latched = False
        self._readers = 0
        self._segmented_for: tuple[object, ...] = ()
        self._page_period = _MIN_PAGE_PERIOD
        self._drops = 0
        self._map_sent_at = -math.inf
        self._map_sent_for = (0, 0)
        super().__init__(learner, store, status)
        self._segmenter = Segmenter(self.pipeline, status, self._show)
        self.recent = self._segmenter.recent

    @property
    def frame(self) -> str:
        """That of the first lidar that has been heard."""
        return next(filter(None, self._frame_ids.values()), "")

    @property
    def up(self) -> Array:
        """The direction of up in that frame."""
        return self.pipeline.mounting.up_in(self.frame)

    @property
    def map_voxels(self) -> int:
        return len(self.pipeline.fusion.voxels) if self.pipeline.fusion else 0

    def silent_topics(self) -> list[str]:
        now = time.monotonic()
        silent = [topic for topic, at in self._heard_at.items() if now - at > _SILENCE]
        return [] if self._is_standing() else silent

    def add_cloud(self, topic: str, message: Any) -> None:
        """Segment a PointCloud2, keep it for labels that may come, and learn any that it has."""
        if not self.status.counts["clouds"]:
            self.status.inform(f"the first cloud came, in frame {message.header.frame_id}")
        self._frame_ids[topic] = message.header.frame_id
        self._heard_at[topic] = now = time.monotonic()
        self._segmented_for = self.basis, self._readers
        self._segmenter.offer(message, topic)
        self._pair(lambda pairing: pairing.add_cloud(message, now))
        if self.settings.label_field and self._accepts_labels():
            self._offer_labels([message], self.settings.label_field)

    def add_labels(self, message: Any) -> None:
        """Take a PointCloud2 of labels, for the cloud that has its stamp."""
        if not self._accepts_labels():
            return
        if is_from_camera(message):
            self._offer_labels([message], "label", from_camera=True)
        else:
            self._pair(lambda pairing: pairing.add_labels(message, time.monotonic()))

    def click(self, position: Position, frame: str | None = None, stamp: int = 0) -> Future[str]:
        """Teach `teach_class` at a position on the held clouds, or else on the recent ones."""
        held = {each.cloud.topic: each for each in self._held}
        lidars = [[each.cloud] for each in held.values()] or self.recent.by_lidar()
        pipeline = self.pipeline

        def pose_in(cloud: Cloud) -> Array:
            own = cloud.frame if frame is None else frame_of(frame)
            if held and own in held[cloud.topic].poses:
                return held[cloud.topic].poses[own]
            return pipeline.frames.pose_in(cloud, own, "set RViz's Fixed Frame to")

        def locate() -> tuple[ClickedCloud, Array, Array, Position]:
            listed = checked_position(position)
            cloud, point, place = find_clicked(lidars, np.array(listed), stamp, pose_in)
            preprocessed = pipeline.mounting.preprocess(cloud)
            clicked = ClickedCloud(cloud, preprocessed, pipeline.poses.in_world(cloud))
            return clicked, np.array([point]), place, listed

        return self._click(self.teach_class, locate)

    def hold(self, seen: int | None = None, shown_as: str = "the held cloud") -> Future[str]:
        """Keep each lidar's newest cloud still, or the one whose fingerprint is `seen`."""
        held = []
        for clouds in self.recent.by_lidar():
            cloud = next((c for c in clouds[::-1] if fingerprint(c.scan) == seen), clouds[-1])
            self.pipeline.poses.in_world(cloud)  # Cached now, while TF still has it.
            poses = self.pipeline.frames.poses_in(cloud.frame, cloud.stamp)
            held.append(HeldCloud(cloud._replace(up=self.pipeline.mounting.up_of(cloud)), poses))
        self._held = held

        def show() -> str:
            if not held:
                raise InputError("there is no cloud to hold yet")
            self._after_edit()
            return f"clicks go to {shown_as}"

        return self._worker.request(show)

    def release(self) -> Future[str]:
        released = self._held
        self._held = []

        def hide() -> str:
            self.display.hold([])
            if released:
                nothing = {name: np.empty(0, np.float32) for name in ("x", "y", "z", "rgb")}
                self.on_held(released[0].cloud.header, nothing, 1)
            return "clicks go to the newest cloud"

        return self._worker.request(hide)

    def reset(self, from_street: bool = False) -> Future[str]:
        self._drop_unpaired_labels()
        return super().reset(from_street)

    def pause(self, is_paused: bool = True) -> Future[str]:
        self.is_paused = is_paused
        if is_paused:
            self._drop_unpaired_labels()
            self._worker.drop_labels()
        return super().pause(is_paused)

    def save(self) -> Future[str]:
        self._pair(lambda pairing: pairing.settled(time.monotonic(), at_once=True))
        return super().save()

    def stop(self, save: bool) -> None:
        self._pair(lambda pairing: pairing.settled(time.monotonic(), at_once=True))
        self._segmenter.stop()
        super().stop(save)

    def poll(self, is_latched: bool = False, readers: int = 0) -> None:
        """`is_latched` is whether all lidars' publishers are, and `readers` counts the outputs'."""
        super().poll()
        self._is_latched = is_latched
        self._readers = readers
        self._pair(lambda pairing: pairing.settled(time.monotonic()))
        # The page slows down while the node drops clouds.
        factor = 2 if self.status.counts["drops"] > self._drops else _PAGE_RECOVERY
        self._drops = self.status.counts["drops"]
        self._page_period = min(max(factor * self._page_period, _MIN_PAGE_PERIOD), _MAX_PAGE_PERIOD)
        # If no next cloud will come, none will show a new reader the result, or what was learned.
        wanted = self.basis, readers
        if wanted == self._segmented_for:
            return
        if self._is_standing():
            self._segmented_for = wanted
            self._segmenter.repeat()
        elif self.settings.web and time.monotonic() - max(self._heard_at.values()) > _LULL:
            self._segmented_for = wanted
            self._worker.request(self._show_newest_again)

    def maps(self, result: Result, map_readers: int) -> MapOutput | None:
        """Call it from `on_result`, as no other thread may read the map."""
        fusion = self.pipeline.fusion
        pose = result.pose
        if not fusion or not pose:
            return None
        is_estimated = pose.fixed_frame == ESTIMATED  # No other node knows that frame.
        frame = result.cloud.header.frame_id if is_estimated else pose.fixed_frame
        to_frame = np.linalg.inv(pose.matrix) if is_estimated else pose.to_fixed
        table = result.segmented.table
        wanted = result.segmented.revision, map_readers
        grid = cost_grid(fusion, pose.robot_centre, table, self.settings.max_obstacle_height)
        is_due = pose.is_new_start or time.monotonic() - self._map_sent_at >= _MAP_PERIOD
        if not map_readers or (not is_due and self._map_sent_for == wanted):
            return MapOutput(frame, to_frame, grid, None)
        self._map_sent_at = time.monotonic()
        self._map_sent_for = wanted
        voxels = fusion.present()
        voxels["xyz"] = transformed(to_frame, voxels["xyz"])
        return MapOutput(frame, to_frame, grid, map_fields(voxels, table.by_id))

    def source_actions(self) -> dict[str, Callable[..., Any]]:
        return {"hold": self.hold, "release": self.release}

    def _source_state(self) -> dict[str, Any]:
        return {
            "kind": "live",
            "title": ",".join(self.topics),
            "is_held": bool(self._held),
            "fault": self.silence,
            "period": round(self._page_period, 1),
        }

    def _is_standing(self) -> bool:
        """Whether the newest cloud is latched, as a map is. Some sensors latch their stream too."""
        arrivals = self.status.arrivals
        is_stream = len(arrivals) > 2 and arrivals[-1] - arrivals[-3] < 2 * _SILENCE
        return self._is_latched and not is_stream and bool(self.recent.newest())

    def _show(self, result: Result) -> None:
        fixed = result.pose.fixed_frame if result.pose else self.fixed_frame
        if fixed != self.fixed_frame:
            how = "by poses that KISS-ICP estimates" if fixed == ESTIMATED else f"in {fixed}"
            self.status.inform(f"fusing {how}")
            self.fixed_frame = fixed
        self.display.show(result)
        self.on_result(result)

    def _show_newest_again(self) -> str:
        """While a stream is silent, its last clouds show what is taught, on the page alone."""
        for cloud in self.recent.newest():
            self.display.show(self.pipeline.run(cloud, is_next=False))
        return ""

    def _after_edit(self) -> None:
        """Show the held clouds as one, in the first one's frame, as far as TF places them."""
        held = self._held
        if not held:
            return
        results = [self.pipeline.run(each.cloud, is_next=False) for each in held]
        self.display.hold(results)
        first, poses = held[0]
        parts = [results[0].fields]
        for result in results[1:]:
            if result.cloud.frame in poses:
                xyz = transformed(poses[result.cloud.frame], result.cloud.scan.xyz, np.float32)
                xyz[~result.cloud.scan.valid] = np.nan
                parts.append(result.fields | dict(zip("xyz", xyz.T, strict=True)))
        fields = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        self.on_held(first.header, fields, first.height if len(parts) == 1 else 1)

    # Labels.

    def _accepts_labels(self) -> bool:
        if self.is_paused:
            self.status.count("labels_dropped")
        return not self.is_paused

    def _drop_unpaired_labels(self) -> None:
        with self._pairing_lock:
            self.status.count("labels_dropped", self._pairing.drop_labels())

    def _pair(self, step: Callable[[Pairing], list[Pair]]) -> None:
        """Take a step of the pairing, and queue the labels whose waiting it has ended."""
        with self._pairing_lock:
            for labels, clouds, is_ambiguous in step(self._pairing):
                stamped = "labels stamped {}.{:09d}".format(*stamp_of(labels))
                if not clouds:
                    self.status.count("labels_unmatched")
                    self.status.warn(
                        f"{stamped} match no cloud: copy the cloud's stamp exactly, "
                        "or raise label_wait if they are late"
                    )
                elif is_ambiguous:
                    self.status.count("labels_refused")
                    self.status.warn(
                        f"{stamped} are refused, as different clouds have that stamp: give each "
                        "cloud its own, or put the labels in the cloud and set label_field. With "
                        "several lidars, give the labels their cloud's frame"
                    )
                else:
                    self._offer_labels(clouds, labels)

    def _offer_labels(self, clouds: Sequence[Any], labels: Any, from_camera: bool = False) -> None:
        """`labels` is a message, or the name of a field of the clouds."""
        nbytes = sum(len(cloud.data) for cloud in clouds) + len(getattr(labels, "data", ""))
        self._worker.offer_labels(partial(self._learn, clouds, labels, from_camera), nbytes)

    def _learn(self, clouds: Sequence[Any], labels: Any, from_camera: bool) -> None:
        pose_in = self.pipeline.frames.pose_in
        has_taught = False
        for cloud, ids in labels_in_clouds(labels, clouds, pose_in, self.settings.voxel_size):
            scan = self.pipeline.mounting.preprocess(cloud).scan
            if from_camera:
                is_wanted = column(cloud.points, CHECKSUM)[0] == self.vocabulary.checksum
                self._learn_from_camera(scan, ids, is_wanted)
            else:
                self.learner.learn(scan, ids)
                has_taught |= bool((ids[scan.valid] < OTHER).any())
        if has_taught:
            self._count_update()
