"""Cloud files as a recording. Each folder is a drive of its own."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

from ..core.scan import Array
from ..errors import InputError, WarnOnce
from ..frames.deskew import TRACK_LENGTH
from ..frames.tf import Frames
from ..io.cloud_files import CloudFile, read_cloud
from ..io.cloud_files.targets import clouds_beside, folder_of
from ..io.kitti_poses import TIMES, StampedPose, file_beside, natural_key, read_stamped_poses
from ..io.pointcloud2 import Cloud, with_times
from .recording import Entry, Recording, RecordingStep, Warn


class FileRecording(Recording):
    """A step for each file, folder by folder."""

    def __init__(self, path: Path, files: Iterable[Path], bin_width: int | None = None) -> None:
        self.path = path
        self.folders: dict[Path, list[Path]] = {}
        for file in files:
            self.folders.setdefault(folder_of(file), []).append(file)
        for members in self.folders.values():
            members.sort(key=natural_key)
        self.files = [file for members in self.folders.values() for file in members]
        self._drives = {folder: number for number, folder in enumerate(self.folders)}
        self._bin_width = bin_width
        self._poses: dict[Path, StampedPose] = {}
        self._tracks: dict[Path, tuple[tuple[int, Array], ...]] = {}
        self._read_folders: set[Path] = set()

    def read_poses(self, warn: Warn | None = None) -> bool:
        """Read the times and poses beside the clouds. Returns whether all have a pose.

        With `warn`, a folder whose lists are bad only goes without them.
        """
        for folder in self.folders:
            self._read_poses_in(folder, warn)
        return all(self._poses.get(file, StampedPose()).pose is not None for file in self.files)

    def warn_of_assumed_times(self, warn: Warn) -> None:
        """Speeds are only as right as the times."""
        for folder, files in self.folders.items():
            if len(files) > 1 and not file_beside(folder, TIMES):
                warn(f"{folder} has no {TIMES}, so speeds are right only if the lidar ran at 10 Hz")

    def __len__(self) -> int:
        return len(self.files)

    def count(self, topics: Collection[str] = ()) -> int:
        return len(self.files)

    def entries(self, frames: Frames, topics: Collection[str] = ()) -> Iterator[Entry]:
        for file in self.files:
            yield Entry(file, partial(self.read, file), drive=self._drives[folder_of(file)])

    def steps(self, first: int, frames: Frames) -> Iterator[RecordingStep]:
        root = self.path if self.path.is_dir() else self.path.parent
        for file in self.files[first:]:
            step = RecordingStep(
                str(file.relative_to(root)), [], drive=self._drives[folder_of(file)]
            )
            try:
                step.clouds.append(self.read(file))
            except InputError as error:
                step = step._replace(fault=str(error))
            yield step

    def read(self, file: Path) -> Cloud:
        return self.cloud_of(file, read_cloud(file, bin_width=self._bin_width))

    def cloud_of(self, file: Path, content: CloudFile) -> Cloud:
        """A file's content with its stamp and pose, which are read now if deskewing needs them."""
        scan, points, layout = content
        if scan.time is not None and folder_of(file) not in self._read_folders:
            self._read_poses_in(folder_of(file), WarnOnce())
        stamp, pose = self._poses.get(file, StampedPose())
        if scan.time is not None and stamp:  # The points' times may be on the stamp's clock.
            scan = with_times(scan, points, stamp)
        track = self._tracks.get(file, ())
        return Cloud(points, scan, stamp=stamp, pose=pose, layout=layout, track=track, file=file)

    def _read_poses_in(self, folder: Path, warn: Warn | None) -> None:
        self._read_folders.add(folder)
        members = self.folders[folder]
        try:
            # The lines are those of the whole folder, even if only some of its files are given.
            poses = read_stamped_poses(clouds_beside([folder / file.name for file in members]))
        except InputError as error:
            if not warn:
                raise
            warn(f"times and poses are not used: {error}")
            return
        places = {file.name: place for place, file in enumerate(poses)}
        track = tuple((stamp, pose) for stamp, pose in poses.values() if pose is not None)
        for file in members:
            place = places[file.name]
            self._poses[file] = poses[folder / file.name]
            # The next two cover the sweep, wherever in it the stamp lies.
            self._tracks[file] = track[max(place + 1 - TRACK_LENGTH, 0) : place + 3]
