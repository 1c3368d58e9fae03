"""The choice of the writer for a bag or for cloud files."""

from collections.abc import Sequence
from pathlib import Path

from ...io.bags.reading import is_bag
from .job import OfflineJob
from .to_bag import segment_bag
from .to_files import segment_files
from .to_kitti import bag_to_kitti, files_to_kitti


def write_labelled(
    job: OfflineJob,
    sources: Sequence[Path],
    output: Path,
    kind: str | None,
    bin_width: int | None,
    keep_topics: Sequence[str] = (),
) -> int:
    """Segment one bag, or files and folders, into `output`, and return how many clouds that was."""
    if is_bag(sources[0]):
        if kind == "kitti":
            return bag_to_kitti(job, sources[0], output)
        return segment_bag(job, sources[0], output, keep_topics)
    if kind == "kitti":
        return files_to_kitti(job, sources, output, bin_width)
    return segment_files(job, sources, output, kind, bin_width)
