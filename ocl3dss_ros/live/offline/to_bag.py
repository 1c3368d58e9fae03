"""Segmenting a bag into a new bag."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...io.bags import messages
from ...io.bags.copying import Copier, topics_named
from ...io.bags.reading import Bag
from ...io.bags.writing import CLASSES, new_bag
from ...io.cloud_files.targets import require_folder_output, warn_of_clouds_in_bag
from ...io.output_fields import kept_fields
from ..pipeline import Segmented
from .bag_drive import BagDrive
from .job import OfflineJob

_SEGMENTED = "/segmented"


def segment_bag(job: OfflineJob, source: Path, output: Path, keep_topics: Sequence[str]) -> int:
    """Write `segmented`, the poses and the kept topics, and return how many clouds that was."""
    require_folder_output(output, "a bag becomes a bag's folder")
    warn_of_clouds_in_bag(source)
    job.require_map_file([output])
    with Bag(source) as bag:
        drive, kept = BagDrive(job, bag), topics_named(bag, keep_topics)
        with new_bag(output) as written:
            copier = Copier(bag, written, drive.poses.static, taken=(_SEGMENTED, CLASSES))
            for channel in bag.channels_of([*drive.pose_topics, *kept]):
                copier.add(channel)
            for message, cloud, segmented in drive.run(kept):
                copier.copy(message)
                if segmented is None:
                    continue
                if drive.done == 1:
                    written.write_classes(message.time, job.learner.classes)
                written.write(_SEGMENTED, message.time, _output(job, cloud, segmented))
            copier.warn_of_damage()
    job.write_map(drive.pipeline)
    return drive.done


def _output(job: OfflineJob, cloud: Any, segmented: Segmented) -> Any:
    fields = job.fields_of(segmented)
    fields |= kept_fields(segmented.cloud.points, job.keep_fields, fields)
    output = messages.cloud(cloud.header, fields, cloud.height)
    output.width = cloud.width  # A cloud of no rows may still have a width.
    return output
