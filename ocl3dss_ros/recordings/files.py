"""Cloud files as a recording. Each folder is a drive of its own."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..frames.tf import Frames
from ..io.cloud_files import read_cloud
from ..io.cloud_files.targets import clouds_beside, folder_of
from ..io.kitti_poses import StampedPose, natural_key, read_stamped_poses
from ..io.pointcloud2 import Cloud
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

    def read_poses(self, warn: Warn | None = None) -> bool:
        """Read the times and poses beside the clouds. Returns whether all have a pose.

        With `warn`, a folder whose lists are bad only goes without them.
        """
        for folder, members in self.folders.items():
            try:
                # The lines are those of the whole folder, even if only some of its files are given.
                poses = read_stamped_poses(clouds_beside([folder / file.name for file in members]))
            except InputError as error:
                if not warn:
                    raise
                warn(f"times and poses are not used: {error}")
            else:
                self._poses |= {file: poses[folder / file.name] for file in members}
        return all(self._poses.get(file, StampedPose()).pose is not None for file in self.files)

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
        scan, points, layout = read_cloud(file, bin_width=self._bin_width)
        stamp, pose = self._poses.get(file, StampedPose())
        return Cloud(points, scan, stamp=stamp, pose=pose, layout=layout)
