"""The session of a robot: streams of clouds and labels, clicks from RViz, and the held cloud."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from threading import Lock
from typing import Any

import numpy as np

from ..camera.words import CHECKSUM, is_from_camera
from ..core.scan import OTHER, Array, Position, Scan, checked_labels, checked_position
from ..errors import InputError
from ..frames.tf import ESTIMATED
from ..io.labels import Pair, Pairing, labels_in_clouds, stamp_of
from ..io.pointcloud2 import Cloud, column, frame_of
from ..learner.learner import Learner
from ..mapping.fusion import Fusion
from ..result import Result
from .clicks import find_clicked, fingerprint
from .coverage import LidarFault
from .driven import LiveDrive
from .health import MAX_SILENCE, LidarHealth
from .held import HeldCloud, HeldView, held_view
from .label_ids import learn_from_stream, mind_numbered_classes
from .live_maps import LiveMaps
from .obstacles import LiveObstacles, ObstacleCloud
from .opening import Opener
from .scores import RunningScores
from .segmenter import Segmenter
from .session import Session
from .status import Status

_LULL = 1.0  # Seconds without a cloud, after which the page does not wait for the next one.
_MIN_PAGE_PERIOD = 0.2  # Seconds between the clouds that a browser asks for.
_MAX_PAGE_PERIOD = 2.0
_MAX_EXACT_MISS = 0.005  # In metres. A click that near to a point was made from its coordinates.
_PAGE_RECOVERY = 0.98  # The period's factor at each poll without a late cloud.


class LiveSession(Session):
    """`on_result` gets each result on the thread that fuses.

    `on_obstacles` gets the obstacles before that, if `obstacles.is_wanted`, and `on_objects` gets
    the result afterwards. Neither is called if a lidar's fault would read as a clear way.
    `on_cleared` is called when the map has been emptied, and never beside `on_result`.
    `on_held` gets the held cloud whenever its labels change.
    """

    def __init__(self, learner: Learner, opener: Opener, status: Status, topics: list[str]) -> None:
        self.on_result: Callable[[Result], object] = lambda _: None
        self.on_obstacles: Callable[[ObstacleCloud], object] = lambda _: None
        self.on_objects: Callable[[Result], object] = lambda _: None
        self.on_cleared: Callable[[], object] = lambda: None
        self.on_held: Callable[[HeldView], object] = lambda _: None
        self.topics = topics
        self.fixed_frame = ""  # Of the last cloud that had a pose.
        self.faults: list[LidarFault] = []  # As of the last check, the gravest first.
        self._frame_ids = dict.fromkeys(topics, "")
        self._held: list[HeldCloud] = []
        self._viewer_frame = ""  # The Fixed Frame of the RViz that clicked last.
        self._pairing = Pairing(learner.settings.label_wait)
        self._pairing_lock = Lock()
        self._is_latched = False
        self._readers = 0
        self._segmented_for: tuple[object, ...] = ()
        self._page_period = _MIN_PAGE_PERIOD
        self._late_clouds = 0
        self._finder = ThreadPoolExecutor(1)
        mind_numbered_classes(learner)
        super().__init__(learner, opener, status)
        self.maps = LiveMaps(self.pipeline, status.warn)
        self._drive = LiveDrive(self.pipeline, self._worker, self._count_update)
        self.scores = RunningScores(lambda: self.learner)
        now = time.monotonic()
        self._lidars = {topic: LidarHealth(topic, self.pipeline, now) for topic in topics}
        self.obstacles = LiveObstacles(self.pipeline, self._show_obstacles)
        self._segmenter = Segmenter(self.pipeline, status, self._lidars, self.obstacles, self._show)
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

    @property
    def fault(self) -> str:
        return "; ".join(fault.cause for fault in self.faults)

    def tf_fixed_frame(self, frame: str) -> str:
        """The frame that stands still while this one moves, if TF has one."""
        frames = self.pipeline.frames
        fixed = frames.fixed_frame(frame_of(frame))
        return fixed if fixed and frames.has_way(fixed, frame_of(frame)) else ""

    def is_map_current(self) -> bool:
        """Whether no lidar is blind, silent, late or without a pose."""
        return self._are_all(LidarHealth.is_in_map)

    def check_lidars(self, why_silent: Callable[[str], str]) -> None:
        """Bring `faults` up to date, and log them. Call it often."""
        now = time.monotonic()
        is_standing = self._is_standing()
        faults = []
        for topic, lidar in self._lidars.items():
            faults += lidar.faults(now, self._segmenter.lag(topic), is_standing, why_silent)
        for fault in faults:
            self.status.log_warning(fault.cause)
        self.faults = sorted(faults, key=lambda fault: not fault.is_blind)

    def add_cloud(self, topic: str, message: Any, clock: int | None = None) -> None:
        """Segment a PointCloud2, keep it for labels that may come, and learn any that it has.

        `clock` is the node's time in nanoseconds.
        """
        if not self.status.counts["clouds"]:
            self.status.inform(f"the first cloud came, in frame {message.header.frame_id}")
        self._frame_ids[topic] = message.header.frame_id
        now = time.monotonic()
        # A played bag's stamps are old by nature.
        self._lidars[topic].hear(message, now, None if self.settings.data else clock)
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
        # A click that waits for the compiler may outlast its cloud's transforms.
        still = self._held or (self._still_clouds(None) if self._worker.is_suspended else [])
        held = {each.cloud.topic: each for each in still}
        lidars = [[each.cloud] for each in held.values()] or self._clickable()
        pipeline = self.pipeline
        first = next(iter(self._held), None)
        # RViz stamps a click with its own time, and programs with 0 or with their cloud's.
        is_from_viewer = stamp != 0 and all(c[-1].stamp != stamp for c in lidars if c)

        def pose_in(cloud: Cloud) -> Array:
            own = cloud.frame if frame is None else frame_of(frame)
            if held and own in held[cloud.topic].poses:
                return held[cloud.topic].poses[own]
            return pipeline.frames.pose_in(cloud, own, "set RViz's Fixed Frame to")

        def find(clouds: list[list[Cloud]]) -> tuple[Cloud, int, Array]:
            return find_clicked(clouds, np.array(checked_position(position)), stamp, pose_in)

        # At once, or a click that waits for a long update would hold on to all those clouds.
        found = self._finder.submit(find, lidars)

        def locate() -> tuple[Result, int, Array, Position]:
            cloud, point, place = found.result()
            if frame and is_from_viewer:
                miss = float(np.linalg.norm(cloud.scan.xyz[point] - place))
                self._follow_viewer(frame_of(frame), first if miss > _MAX_EXACT_MISS else None)
            return pipeline.run(cloud, is_next=False), point, place, checked_position(position)

        return self._click(self.teach_class, locate)

    def hold(self, seen: int | None = None, shown_as: str = "the held cloud") -> Future[str]:
        """Keep each lidar's newest cloud still, or the one whose fingerprint is `seen`."""
        held = self._still_clouds(seen)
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
                self.on_held(self._view_of(released, []))
            return "clicks go to the newest cloud"

        return self._worker.request(hide)

    def clear_map(self) -> Future[str]:
        def clear(_: Fusion) -> str:
            self._empty_map()
            return "cleared the map"

        return self._edit_map(clear)

    def clear_things(self) -> Future[str]:
        """Forget what stands in the map, as it may have left unseen. The ground cannot have."""

        def clear(fusion: Fusion) -> str:
            fusion.clear_things()
            return "cleared the map of all but the ground and its drops"

        return self._edit_map(clear)

    def forget_drive(self) -> Future[str]:
        """Take back all that the drive has taught. It goes on teaching from here."""
        self._drive.restart()
        return self._edit(self.edits.forget_drive)

    def pause(self, is_paused: bool = True) -> Future[str]:
        self.is_paused = is_paused
        self._drive.restart()  # Also at a pause's end, as a cloud may have been under way.
        if is_paused:
            self._drop_unpaired_labels()
            self._worker.drop_labels()
        return super().pause(is_paused)

    def suspend_edits(self, is_suspended: bool) -> None:
        """Let clicks, labels and all other edits wait, or go on with them."""
        self._worker.suspend(is_suspended)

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
        self._drive.poll()
        self._pair(lambda pairing: pairing.settled(time.monotonic()))
        # The page slows down while the node cannot keep up.
        factor = 2 if self.status.late_clouds > self._late_clouds else _PAGE_RECOVERY
        self._late_clouds = self.status.late_clouds
        self._page_period = min(max(factor * self._page_period, _MIN_PAGE_PERIOD), _MAX_PAGE_PERIOD)
        # If no next cloud will come, none will show a new reader the result, or what was learned.
        wanted = self.basis, readers
        if wanted == self._segmented_for:
            return
        heard_at = max(lidar.heard_at for lidar in self._lidars.values())
        if self._is_standing():
            self._segmented_for = wanted
            self._segmenter.repeat()
        elif self.settings.web and time.monotonic() - heard_at > _LULL:
            self._segmented_for = wanted
            self._worker.request(self._show_newest_again)

    def source_actions(self) -> dict[str, Callable[..., Any]]:
        return {"hold": self.hold, "release": self.release, "forget_drive": self.forget_drive}

    def _source_state(self) -> dict[str, Any]:
        return {
            "kind": "live",
            "title": ",".join(self.topics),
            "is_held": bool(self._held),
            "is_warming_up": self._worker.is_suspended,
            "driven_class": self._drive.name,
            "fault": self.fault,
            "period": round(self._page_period, 1),
        }

    def _between_clouds(self) -> AbstractContextManager[None]:
        return self._segmenter.between_clouds()

    def _empty_map(self) -> None:
        super()._empty_map()
        self.maps.make_due()
        self.on_cleared()
        self._segmented_for = ()  # A latched cloud fills it again.

    def _use(self, learner: Learner) -> None:
        self._drop_unpaired_labels()
        self._drive.restart()
        mind_numbered_classes(learner)
        super()._use(learner)

    def _follow_rename(self, old: str, new: str) -> None:
        super()._follow_rename(old, new)
        self._drive.follow_rename(old, new)

    def _learn_camera_labels(self, scan: Scan, labels: Array, is_wanted: bool) -> None:
        super()._learn_camera_labels(scan, labels, is_wanted)
        unfound = self.edits.unfound_words()
        self.display.camera.progress = f"Nothing found yet for {unfound}." if unfound else ""

    def _edit_map(self, change: Callable[[Fusion], str]) -> Future[str]:
        def edit() -> str:
            if not self.pipeline.fusion:
                raise InputError("there is no map to clear: start the node with fuse")
            with self._segmenter.between_clouds():
                self.maps.make_due()
                self.maps.blind_zone.forget()
                answer = change(self.pipeline.fusion)
            self.on_choice()
            self._segmented_for = ()  # A latched cloud fills it again, as the next cloud would.
            return answer

        return self._worker.request(edit)

    def _clickable(self) -> list[list[Cloud]]:
        """Each lidar's recent clouds. One whose objects are still to be found was never shown."""
        has_objects = self.pipeline.objects_in
        return [list(filter(has_objects, clouds)) or clouds for clouds in self.recent.by_lidar()]

    def _still_clouds(self, seen: int | None) -> list[HeldCloud]:
        held = []
        for cloud in self._clouds_to_hold(seen):
            self.pipeline.poses.in_world(cloud)  # Cached now, while TF still has it.
            poses = self.pipeline.frames.poses_in(cloud.frame, cloud.stamp)
            upright = cloud._replace(up=self.pipeline.mounting.up_of(cloud))
            held.append(HeldCloud(upright, poses, self.tf_fixed_frame(cloud.frame)))
        return held

    def _clouds_to_hold(self, seen: int | None) -> list[Cloud]:
        """The cloud that was seen with the other lidars' nearest to it, or else the newest."""
        lidars = self._clickable()
        if seen is None:
            return [clouds[-1] for clouds in lidars]
        # A page may show a cloud from before the stamps went back, which is no longer recent.
        known = [*self.display.drawings.clouds(), *chain(*lidars)]
        shown = next((cloud for cloud in known[::-1] if fingerprint(cloud.scan) == seen), None)
        if not shown:
            raise InputError("that cloud has passed: hold again")
        nearest = [min(c[::-1], key=lambda each: abs(each.stamp - shown.stamp)) for c in lidars]
        return [*({cloud.topic: cloud for cloud in nearest} | {shown.topic: shown}).values()]

    def _is_standing(self) -> bool:
        """Whether the newest cloud is latched, as a map is. Some sensors latch their stream too."""
        arrivals = self.status.arrivals
        is_stream = len(arrivals) > 2 and arrivals[-1] - arrivals[-3] < 2 * MAX_SILENCE
        return self._is_latched and not is_stream and bool(self.recent.newest())

    def _show(self, result: Result, fault: LidarFault | None) -> None:
        fixed = result.pose.fixed_frame if result.pose else self.fixed_frame
        if fixed != self.fixed_frame:
            how = "by poses that KISS-ICP estimates" if fixed == ESTIMATED else f"in {fixed}"
            what = "tracking" if self.settings.objects else "following the drive"
            self.status.inform(f"{'fusing' if self.settings.fuse else what} {how}")
            self.fixed_frame = fixed
        if result.pose:
            self._lidars[result.cloud.topic].fused_at = time.monotonic()
        self.place.see(result.segmented.cloud.scan)
        self.display.show(result)
        self.on_result(result)
        if not self.is_paused:
            self._drive.add(result)
        if fault and fault.is_blind:
            return
        if result.obstacle.any() or self._may_say_clear(fault):
            self.on_objects(result)

    def _show_obstacles(self, found: ObstacleCloud, fault: LidarFault | None) -> None:
        if not found.is_empty or self._may_say_clear(fault):
            self.on_obstacles(found)

    def _may_say_clear(self, fault: LidarFault | None) -> bool:
        """No obstacle means that the way is clear, which takes every lidar to know."""
        return not fault and self._are_all(LidarHealth.is_sound)

    def _are_all(self, check: Callable[[LidarHealth, float, float, bool], bool]) -> bool:
        now = time.monotonic()
        return all(
            check(lidar, now, self._segmenter.lag(topic), self._is_standing())
            for topic, lidar in self._lidars.items()
        )

    def _show_newest_again(self) -> str:
        """While a stream is silent, its last clouds show what is taught, on the page alone."""
        for cloud in self.recent.newest():
            self.display.show(self.pipeline.run(cloud, is_next=False))
        return ""

    def _after_edit(self) -> None:
        if held := self._held:
            results = [self.pipeline.run(each.cloud, is_next=False) for each in held]
            self.display.hold(results)
            self.on_held(self._view_of(held, results))

    def _view_of(self, held: list[HeldCloud], results: list[Result]) -> HeldView:
        return held_view(held[0], results, held[0].shown_in(self._viewer_frame))

    def _follow_viewer(self, frame: str, held: HeldCloud | None) -> None:
        """Show held clouds in a viewer's frame from now on. Refuse a click on a displaced one."""
        is_displaced = held and held.is_displaced(self._viewer_frame, frame, self.pipeline.frames)
        self._viewer_frame = frame
        if is_displaced:
            self._after_edit()
            raise InputError(
                f"the robot has moved, so the held cloud is drawn anew for '{frame}': click again"
            )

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
        reach = self.pipeline.settings.voxel_size
        labelled = []
        for cloud, ids in labels_in_clouds(labels, clouds, pose_in, reach):
            scan = self.pipeline.mounting.preprocess(cloud).scan
            if from_camera:
                is_wanted = column(cloud.points, CHECKSUM)[0] == self.vocabulary.checksum
                self._learn_camera_labels(scan, ids, is_wanted)
            else:
                ids = checked_labels(ids, len(scan))
                if (ids[scan.valid] < OTHER).any():
                    labelled.append((scan, ids))
        if labelled:
            self.place.before_labels(labelled[0][0])
            with self.scores.scoring(labelled):
                for scan, ids in labelled:
                    learn_from_stream(self.learner, scan, ids, self.status.warn)
                self._count_update()
