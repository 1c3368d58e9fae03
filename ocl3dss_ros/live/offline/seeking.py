"""Reading a recording from any place on."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple, Protocol

from ...errors import InputError
from ...io.bags.messages import CLOUD
from ...io.bags.reading import Bag, RawMessage, is_bag
from ...io.cloud_files import read_cloud
from ...io.cloud_files.targets import clouds_of, warn_of_clouds_in_bag
from ...io.kitti_poses import Moment, natural_key
from ...settings import Settings
from ..cloud import Cloud, decode
from ..frames import Frames
from ..transforms import SECOND
from .bag_drive import lidars_in
from .bag_poses import BagPoses
from .file_drive import by_folder, moments_in

_RUN_UP = 5 * SECOND // 2
"""The poses that are read before a place. Transforms are interpolated over 2 s at most."""
_LONGEST_STOP = 2 * SECOND
"""If the first lidar falls silent, its last stop must not gather all the others' clouds."""


class Stop(NamedTuple):
    """One place on a recording's timeline."""

    title: str  # The file's name within DATA, or the time since the first cloud, as "12.3 s".
    clouds: list[Cloud]  # The first lidar's cloud, then any others' clouds until its next one.
    fault: str = ""  # Why a cloud could not be read. A bad cloud or file never ends the iteration.
    drive: int = 0  # It differs between clouds that do not belong together (another folder).


class Timeline(Protocol):
    """A recording's stops. One thread may read it, and each `stops` ends the one before."""

    is_bag: bool

    def __len__(self) -> int: ...

    def stops(self, first: int, frames: Frames) -> Iterator[Stop]:
        """Every stop from that number on. The new `frames` get the poses round each."""
        ...


@contextmanager
def open_timeline(
    path: Path, settings: Settings, bin_width: int | None, warn: Callable[[str], object]
) -> Iterator[Timeline]:
    """Open a bag, a folder or a cloud file, without reading its clouds."""
    if is_bag(path):
        warn_of_clouds_in_bag(path)
        with Bag(path) as bag:
            yield BagTimeline(bag, settings, warn)
    elif settings.topic:
        raise InputError(f"topic: {path} is not a bag: leave it out")
    else:
        yield FileTimeline(path, settings, bin_width, warn)


class FileTimeline:
    """A stop for each cloud file, folder by folder."""

    is_bag = False

    def __init__(
        self, path: Path, settings: Settings, bin_width: int | None, warn: Callable[[str], object]
    ) -> None:
        self._root, self._bin_width = path if path.is_dir() else path.parent, bin_width
        self._files: list[tuple[Path, int]] = []
        self._moments: dict[Path, Moment] = {}
        for drive, (folder, members) in enumerate(by_folder(clouds_of([path])).items()):
            self._files += [(file, drive) for file in sorted(members, key=natural_key)]
            try:
                self._moments |= moments_in(folder, members)
            except InputError as error:
                if settings.fuse:
                    raise
                warn(f"times and poses are not used: {error}")

    def __len__(self) -> int:
        return len(self._files)

    def stops(self, first: int, frames: Frames) -> Iterator[Stop]:
        for file, drive in self._files[first:]:
            title = str(file.relative_to(self._root))
            try:
                scan, points, _ = read_cloud(file, bin_width=self._bin_width)
            except InputError as error:
                yield Stop(title, [], str(error), drive)
            else:
                stamp, pose = self._moments.get(file, Moment())
                yield Stop(title, [Cloud(points, scan, stamp=stamp, pose=pose)], drive=drive)


class BagTimeline:
    """A stop for each cloud of the first lidar. A *mark* is a file's number and a time in it."""

    is_bag = True

    def __init__(self, bag: Bag, settings: Settings, warn: Callable[[str], object]) -> None:
        self._bag, self._warn = bag, warn
        self._lidars = [(topic, CLOUD) for topic in lidars_in(bag, settings.topic)]
        self._poses = BagPoses(bag, settings.odom_topic, warn)
        self._parts = {file: part for part, file in enumerate(bag.files)}
        self._marks = [(self._parts[file], time) for file, time in bag.times(self._lidars[0])]
        if not self._marks:
            raise InputError(f"{bag.path}: its index leads to no cloud: copy it again")
        self._ends = dict(self._marks)
        self._damage = f"{bag.path} lacks a cloud that its index lists"
        with self._warning_of_damage():
            self._poses.find_frames()

    def __len__(self) -> int:
        return len(self._marks)

    def stops(self, first: int, frames: Frames) -> Iterator[Stop]:
        if first >= len(self):
            return
        self._run_up(first, frames)
        messages = self._messages(first)
        if self._poses.topics:
            messages = self._poses.held_back(messages, frames)
        groups = self._groups(messages)
        group = None
        for mark in self._marks[first:]:
            while not group or self._mark_of(group[0]) < mark:
                if not (group := next(groups, None)):
                    break
            title = f"{(mark[1] - self._marks[0][1]) / SECOND:.1f} s"
            if group and self._mark_of(group[0]) == mark:
                yield self._stop(title, group)
                group = None
            else:
                yield Stop(title, [], self._damage)

    def _run_up(self, first: int, frames: Frames) -> None:
        """Give the frames the poses from before a stop."""
        bag, poses = self._bag, self._poses
        part, time = mark = self._marks[first]
        # A file that ends later is from before the clock was set back.
        earlier = [file for n, file in enumerate(bag.files[:part]) if self._ends.get(n, 0) <= time]
        channels = bag.channels_of(poses.topics)
        recent = bag.raw_messages(channels, time - _RUN_UP, [*earlier, bag.files[part]])
        poses.begin(frames)
        with self._warning_of_damage():
            for messages in (poses.static_changes, recent):
                for message in takewhile(lambda each: self._mark_of(each) < mark, messages):
                    poses.add(message, frames)

    def _messages(self, first: int) -> Iterator[RawMessage]:
        """The clouds and poses from a stop on. After damage, they go on at the next stop."""
        bag, marks = self._bag, self._marks
        channels = [*self._lidars, *bag.channels_of(self._poses.topics)]
        while first < len(marks):
            part, time = mark = marks[first]
            number = bisect_left(marks, mark) - 1  # Clouds may share a time.
            own = bag.raw_messages(channels, time, [bag.files[part]])
            with self._warning_of_damage():
                for message in chain(own, bag.raw_messages(channels, None, bag.files[part + 1 :])):
                    if (message.topic, message.kind) == self._lidars[0]:
                        number, mark = number + 1, self._mark_of(message)
                    if number >= first or message.kind != CLOUD:
                        yield message
                return
            first = bisect_right(marks, mark)

    def _groups(self, messages: Iterator[RawMessage]) -> Iterator[list[RawMessage]]:
        """Each cloud of the first lidar, with those of the others that follow it."""
        group: list[RawMessage] = []
        for message in messages:
            channel = message.topic, message.kind
            is_first = channel == self._lidars[0]
            if group and (is_first or message.time - group[0].time > _LONGEST_STOP):
                yield group
                group = []
            if is_first and len(self._lidars) == 1:
                yield [message]
            elif is_first or (group and channel in self._lidars):
                group.append(message)
        if group:
            yield group

    def _stop(self, title: str, group: list[RawMessage]) -> Stop:
        clouds, fault = [], ""
        for message in group:
            try:
                clouds.append(decode(self._bag.decode(message), message.topic))
            except InputError as error:
                fault = fault or f"{message.topic}: {error}"
        return Stop(title, clouds, fault)

    def _mark_of(self, message: RawMessage) -> tuple[int, int]:
        return self._parts[message.file], message.time

    @contextmanager
    def _warning_of_damage(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._damage = str(error)
            self._warn(self._damage)
