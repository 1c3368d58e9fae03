"""An export as a bag."""

from collections.abc import Sequence
from pathlib import Path

from ..core.classes import SKIPPED
from ..io.bags import messages
from ..io.bags.copying import Copier, topics_named
from ..io.bags.writing import CLASSES, INPUT_CLASSES, new_bag
from ..io.class_lists import INPUT_LABEL
from ..io.output_fields import kept_fields
from .bag import BagRecording
from .export import Export
from .input_labels import with_labels

_SEGMENTED = "/segmented"


def write_bag(
    export: Export, recording: BagRecording, output: Path, keep_topics: Sequence[str]
) -> int:
    """Write `segmented`, its classes, the poses and the kept topics."""
    export.begin(recording, [output])
    bag = recording.bag
    kept = topics_named(bag, keep_topics)
    # A kept topic of classes gets that name from the copier.
    lacks_names = not any(f"/{topic}".endswith((CLASSES, INPUT_CLASSES)) for topic in kept)
    count = 0
    with new_bag(output) as written:
        copier = Copier(bag, written, recording.poses.static, taken=(_SEGMENTED, CLASSES))
        for channel in bag.channels_of([*recording.pose_topics, *kept]):
            copier.add(channel)
        for entry, result, _ in export.run(kept):
            copier.copy(entry.message)
            if not result:
                continue
            if not count:
                written.write_classes(entry.message.time, result.segmented.table.by_id)
            fields = export.fields_of(result)
            fields |= kept_fields(result.cloud.points, export.keep_fields, fields)
            fields = with_labels(fields, export.input_labels.fields(result.cloud))
            if lacks_names and INPUT_LABEL in fields:
                lacks_names = False
                if named := export.input_labels.classes(result.cloud):
                    table = [named.get(number, SKIPPED) for number in range(max(named) + 1)]
                    written.write_classes(entry.message.time, table, INPUT_CLASSES)
            cloud = messages.cloud(entry.content.header, fields, entry.content.height)
            cloud.width = entry.content.width  # A cloud of no rows may still have one.
            written.write(_SEGMENTED, entry.message.time, cloud)
            export.note_tracks(str(entry.source), result)
            count += 1
        copier.warn_of_damage()
    export.finish()
    return count
