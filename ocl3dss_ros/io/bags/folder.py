"""The files in a ROS 2 bag's folder, checked against its metadata."""

import logging
import re
from collections import Counter
from pathlib import Path, PurePosixPath

import yaml

from ...errors import InputError

METADATA = "metadata.yaml"
STORAGE = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_PART = re.compile(r"(.*)_(\d+)(\.\w+)(?:\.zstd)?")

logger = logging.getLogger(__name__)


def _storage_in(folder: Path) -> list[str]:
    """The storage files' names, in the order of recording."""
    names = (path.name for path in folder.iterdir() if not path.name.startswith("."))
    storage = sorted((name for name in names if name.endswith(STORAGE)), reverse=True)
    # A file wins over its packed copy, which may be unfinished.
    once = {name.removesuffix(".zstd"): name for name in storage}
    return sorted(once.values(), key=_part_of)


def contents_of(folder: Path) -> tuple[list[Path], Counter[str]]:
    """A bag's files, and each topic's count in its metadata. It warns where the two disagree."""
    present = _storage_in(folder)
    try:
        listed, counts = _read_metadata(folder / METADATA)
    except (FileNotFoundError, yaml.YAMLError, LookupError, TypeError, ValueError):
        listed = []
        counts = Counter()
    if not listed:
        if not present:
            raise InputError(f"{folder} holds no .mcap or .db3 file: copy the whole bag again")
        logger.warning(
            f"{folder} has no sound {METADATA}, as when a recording is not closed: "
            f"reading {', '.join(present)}"
        )
        _warn_of_gaps(folder, present)
        return [folder / name for name in present if _has_content(folder / name)], counts
    if missing := [name for name in listed if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} lacks {', '.join(missing)}, which its {METADATA} lists: "
            "copy the whole bag again, or give one of its files alone"
        )
    files = list(listed)
    known = {_part_of(name) for name in listed}
    for name in present:
        stem, number, suffix = _part_of(name)
        if (stem, number, suffix) not in known:
            # The next part of the same recording is read. Any other file may be a copy.
            is_next = _part_of(files[-1]) == (stem, number - 1, suffix)
            fate = "skipped: give it alone to read it"
            if is_next and _has_content(folder / name):
                files.append(name)
                fate = "read too"
            logger.warning("%s is not in the bag's %s, and is %s", folder / name, METADATA, fate)
    return [folder / name for name in files], counts


def _has_content(file: Path) -> bool:
    """Whether a file has any bytes. A recorder that dies as it begins a part leaves none."""
    if not file.stat().st_size:
        logger.warning("%s is empty", file)
    return bool(file.stat().st_size)


def _read_metadata(path: Path) -> tuple[list[str], Counter[str]]:
    metadata = yaml.safe_load(path.read_bytes())["rosbag2_bagfile_information"]
    counts: Counter[str] = Counter()
    for entry in metadata["topics_with_message_count"] or ():
        counts[entry["topic_metadata"]["name"]] += int(entry["message_count"])
    names = (PurePosixPath(name).name for name in metadata["relative_file_paths"])
    return list(dict.fromkeys(names)), counts


def _part_of(name: str) -> tuple[str, int, str]:
    """The recording's name, the number of this part, and the kind of storage."""
    if part := _PART.fullmatch(name):
        return part[1], int(part[2]), part[3]
    stem, _, suffix = name.removesuffix(".zstd").rpartition(".")
    return stem, -1, f".{suffix}"


def _warn_of_gaps(folder: Path, names: list[str]) -> None:
    expected: dict[str, int] = {}
    for stem, number, _ in map(_part_of, names):
        if number > expected.get(stem, 0):
            logger.warning("%s: the part %s_%d is missing", folder, stem, expected.get(stem, 0))
        expected[stem] = number + 1
