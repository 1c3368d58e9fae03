"""Labelling a bag or cloud files with a saved learner, offline."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .bags import messages
from .bags.reading import Bag
from .bags.writing import new_bag
from .classes import ClassInfo
from .cloud_fields import absent_fields, fields_of, kept_fields, scan_of, segmented_fields, upright
from .cloud_files import SUFFIXES, clouds_in, read_cloud, write_cloud
from .datasets.semantickitti import raw_id
from .errors import InputError
from .files import replacing, require_writable
from .learner import Learner
from .progress import with_bar
from .scan import Array, Scan
from .settings import comma_list

_WRITTEN = (".label", ".npy", ".pcd", ".ply")

logger = logging.getLogger(__name__)


class Segmenter:
    def __init__(self, learner: Learner, up: str, keep_fields: str | None) -> None:
        self._learner, self._up, self._keep = learner, up, comma_list(keep_fields or "")

    def bag(self, source: Path, output: Path, topic: str | None) -> int:
        """Write `segmented` into a new bag, and return how many clouds that was."""
        with Bag(source) as bag:
            usual = self._learner.settings.topic or "points"
            topic = bag.cloud_topic(topic or usual, or_only=not topic)
            done, faults = 0, []
            with new_bag(output) as written:
                clouds = with_bar(bag.messages(topic), bag.count(topic), "segmenting")
                for number, (_, time, cloud) in enumerate(clouds, start=1):
                    try:
                        points = fields_of(cloud)
                        fields = self._fields(scan_of(points), points)
                    except InputError as error:
                        faults.append(f"message {number} of {topic}: {error}")
                        continue
                    if not done:
                        written.write_classes(time, self._learner.classes)
                    segmented = messages.cloud(cloud.header, fields, cloud.height)
                    segmented.width = cloud.width  # A cloud of no rows may still have a width.
                    written.write("/segmented", time, segmented)
                    done += 1
                if faults and not done:
                    raise InputError(f"{source}: no cloud can be segmented: {faults[0]}")
        if faults:
            logger.warning("%s: left out %d cloud(s), first %s.", source, len(faults), faults[0])
        return done

    def files(self, sources: Sequence[Path], output: Path, kind: str | None) -> int:
        """Write a file for each cloud, and return how many that was."""
        targets = _targets(sources, output, kind)
        needs_ids = any(target.suffix.lower() == ".label" for target in targets)
        raw_ids = _raw_ids(self._learner.classes) if needs_ids else np.zeros(1, "<u4")
        require_writable("output", next(iter(targets)))
        for target, source in with_bar(targets.items(), len(targets), "segmenting"):
            scan, points = read_cloud(source)
            try:
                fields = self._fields(scan, points)
            except InputError as error:
                raise InputError(f"{source}: {error}") from None
            if target.suffix.lower() == ".label":
                with replacing(target) as partial:
                    partial.write_bytes(raw_ids.take(fields["label"], mode="clip").tobytes())
            else:
                # In the input's precision: float32 is too coarse for a map's coordinates.
                positions = dict(zip("xyz", scan.xyz.T, strict=True))
                colours = ("red", "green", "blue")
                kept = {name: values for name, values in fields.items() if name not in colours}
                write_cloud(target, kept | positions)
        return len(targets)

    def _fields(self, scan: Scan, points: Array) -> dict[str, Array]:
        if missing := absent_fields(points, self._keep):
            names = ", ".join(points.dtype.names or ())
            raise InputError(f"keep_fields: it has no {missing[0]}, only {names}")
        prediction = self._learner.predict(upright(scan, self._up))
        fields = segmented_fields(scan, prediction, self._learner.classes)
        return fields | kept_fields(points, self._keep, fields)


def _targets(sources: Sequence[Path], output: Path, kind: str | None) -> dict[Path, Path]:
    """The cloud that each new file is made from."""
    clouds = [(cloud, name) for source in sources for cloud, name in _clouds(source)]
    is_file = output.suffix.lower() in _WRITTEN and not output.is_dir()
    if is_file and len(clouds) > 1:
        raise InputError(f"output: {output} is one file for {len(clouds)} clouds: give a folder")
    if is_file and kind and output.suffix.lower() != f".{kind}":
        raise InputError(f"format: {kind} is not the format of {output}: leave it out")
    targets: dict[Path, Path] = {}
    for cloud, name in clouds:
        suffix = f".{kind}" if kind else cloud.suffix.lower().replace(".bin", ".ply")
        folder = cloud.absolute().parent
        if suffix == ".label" and folder.name == "velodyne":
            name = Path("sequences", folder.parent.name, "predictions", cloud.name)
        target = output if is_file else output / name.with_suffix(suffix)
        if target.exists():
            raise InputError(f"output: {target} exists and is never overwritten: choose another")
        if target in targets:
            raise InputError(
                f"output: {targets[target]} and {cloud} would both become {target}: "
                "segment them into separate folders"
            )
        targets[target] = cloud
    return targets


def _clouds(source: Path) -> list[tuple[Path, Path]]:
    """Each file, with its name inside the output."""
    wanted = f"give a bag, or {', '.join(SUFFIXES)} files or their folder"
    if source.is_dir():
        if not (found := clouds_in(source, SUFFIXES)):
            raise InputError(f"{source} holds no clouds: {wanted}")
        return [(cloud, cloud.relative_to(source)) for cloud in found]
    if not source.exists():
        raise InputError(f"{source} does not exist: {wanted}")
    if source.suffix.lower() not in SUFFIXES:
        raise InputError(f"{source} is not a cloud file: {wanted}")
    return [(source, Path(source.name))]


def _raw_ids(table: Sequence[ClassInfo]) -> Array:
    """SemanticKITTI's id for each class, and last its id for unlabelled."""
    ids = [raw_id(info.name) for info in table]
    foreign = ", ".join(info.name for info in table if info.name and not raw_id(info.name))
    if not any(ids):
        raise InputError(
            f"format: SemanticKITTI's .label has no id for {foreign or 'any class of this learner'}"
            ": use npy, pcd or ply"
        )
    if foreign:
        logger.warning("SemanticKITTI has no id for %s: written as 0, unlabelled.", foreign)
    return np.array([*ids, 0], "<u4")
