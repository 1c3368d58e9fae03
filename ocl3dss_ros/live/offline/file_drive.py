"""The way of a folder's clouds through the pipeline. Each folder is a drive of its own."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...errors import InputError, naming_memory
from ...io.cloud_files import read_cloud
from ...io.cloud_files.table import Layout
from ...io.cloud_files.targets import clouds_beside, folder_of
from ...io.kitti_poses import Moment, natural_key, read_moments
from ...io.progress import with_bar
from ..cloud import Cloud
from ..odometry import require_estimator
from ..pipeline import Segmented
from .job import OfflineJob


class FileDrives:
    """Segments cloud files. Their poses are read at once, so that a bad one wastes no work."""

    def __init__(
        self,
        job: OfflineJob,
        clouds: Iterable[Path],
        bin_width: int | None,
        *,
        needs_poses: bool = False,
    ) -> None:
        self._job, self._bin_width = job, bin_width
        self._needs_poses = needs_poses or job.settings.fuse
        self.folders = by_folder(clouds)
        self._moments: dict[Path, Moment] = {}
        if self._needs_poses:
            for folder, members in self.folders.items():
                members.sort(key=natural_key)
                self._moments |= moments_in(folder, members)
                if self._moments[members[0]].pose is None:
                    require_estimator()
        self.pipeline = job.new_pipeline(needs_poses=self._needs_poses)

    def clouds(self) -> Iterator[Path]:
        """The files in their turn. Each folder but the first begins with a new pipeline."""
        return with_bar(self._in_turn(), sum(map(len, self.folders.values())), "segmenting")

    def segment(self, source: Path) -> tuple[Segmented, Layout]:
        scan, points, layout = read_cloud(source, bin_width=self._bin_width)
        stamp, pose = self._moments.get(source, Moment())
        with naming(source):
            cloud = Cloud(points, scan, stamp=stamp, pose=pose)
            return self._job.segment(self.pipeline, source, cloud), layout

    def _in_turn(self) -> Iterator[Path]:
        for number, members in enumerate(self.folders.values()):
            if number:
                self.pipeline = self._job.new_pipeline(needs_poses=self._needs_poses)
            yield from members


def by_folder(clouds: Iterable[Path]) -> dict[Path, list[Path]]:
    """The clouds of each drive."""
    folders: dict[Path, list[Path]] = {}
    for cloud in clouds:
        folders.setdefault(folder_of(cloud), []).append(cloud)
    return folders


def moments_in(folder: Path, members: Sequence[Path]) -> dict[Path, Moment]:
    """When and where these clouds of a folder were taken."""
    # The lines are those of the whole folder, even if only some of its files are given.
    moments = read_moments(clouds_beside([folder / cloud.name for cloud in members]))
    return {cloud: moments[folder / cloud.name] for cloud in members}


@contextmanager
def naming(source: Path) -> Iterator[None]:
    """Put a file's name before any error that its cloud causes."""
    try:
        with naming_memory():
            yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
