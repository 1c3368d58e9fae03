"""When and where a folder's clouds were taken, by SemanticKITTI's text files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from .files import read_text

POSES = "poses.txt"
CALIBRATION = "calib.txt"
TIMES = "times.txt"
_PERIOD = 100_000_000  # Nanoseconds from one frame to the next, where no file gives the times.
_FRAME_NUMBER = re.compile(r"0*[0-9]{1,7}")  # A longer number is a time.
_MAX_SECONDS = 9e9  # Later times do not fit into 64 bits as nanoseconds.


class StampedPose(NamedTuple):
    """A cloud's time in nanoseconds, and the 4 x 4 transform from its sensor to the fixed frame."""

    stamp: int = 0
    pose: Array | None = None


def natural_key(path: Path) -> list[str | int]:
    """A file's sort key, by which 2 comes before 10."""
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def file_beside(folder: Path, name: str) -> Path | None:
    """The file of that name among a folder's clouds, or else beside a folder `velodyne`."""
    places = [folder, folder.parent] if folder.name == "velodyne" else [folder]
    return next((place / name for place in places if (place / name).exists()), None)


def read_stamped_poses(clouds: Sequence[Path]) -> dict[Path, StampedPose]:
    """The moment of each cloud, given all those of one folder."""
    clouds = sorted(clouds, key=natural_key)
    folder = clouds[0].parent
    numbers = _frame_numbers(clouds)
    stamps = [_PERIOD * number for number in numbers or range(len(clouds))]
    poses: Sequence[Array | None] = [None] * len(clouds)
    if file := file_beside(folder, TIMES):
        stamps = [_stamp(*line) for line in _lines_for(clouds, file)]
    if file := file_beside(folder, POSES):
        calibration = file_beside(folder, CALIBRATION)
        to_camera = _lidar_to_camera(calibration) if calibration else np.eye(4)
        to_lidar = np.linalg.inv(to_camera)
        poses = [to_lidar @ _transform(*line) @ to_camera for line in _lines_for(clouds, file)]
    return dict(zip(clouds, map(StampedPose, stamps, poses), strict=True))


def read_poses_after(clouds: Sequence[Path]) -> dict[Path, list[StampedPose]]:
    """For each of a folder's numbered clouds, the poses of the frames until the next cloud."""
    clouds = sorted(clouds, key=natural_key)
    folder = clouds[0].parent
    numbers = _frame_numbers(clouds)
    files = [file_beside(folder, name) for name in (POSES, TIMES)]
    count = min((len(_lines(file)) for file in files if file), default=0)
    if not (files[0] and numbers and max(numbers) < count):
        return {}
    poses = [*read_stamped_poses([folder / str(number) for number in range(count)]).values()]
    spans = zip(clouds, numbers, [*numbers[1:], count], strict=True)
    return {cloud: poses[number + 1 : end] for cloud, number, end in spans}


def write_stamped_poses(folder: Path, stamps: Sequence[int], poses: Sequence[Array]) -> None:
    """Write the three files. As in KITTI, times and poses count from the first cloud's."""
    to_first = np.linalg.inv(poses[0])
    (folder / POSES).write_text("".join(_line_of(to_first @ pose) for pose in poses))
    (folder / TIMES).write_text("".join(f"{(stamp - stamps[0]) / 1e9:.9f}\n" for stamp in stamps))
    # There is no camera, but other programs expect these five lines.
    names = ("P0", "P1", "P2", "P3", "Tr")
    (folder / CALIBRATION).write_text("".join(f"{name}: {_line_of(np.eye(4))}" for name in names))


def _line_of(transform: Array) -> str:
    return " ".join(f"{value:.9e}" for value in transform[:3].flat) + "\n"


def _frame_numbers(clouds: Sequence[Path]) -> list[int]:
    """The clouds' frame numbers, or none unless every name is one."""
    stems = [cloud.stem.removesuffix(".pcd") for cloud in clouds]
    return [*map(int, stems)] if all(map(_FRAME_NUMBER.fullmatch, stems)) else []


def _lines_for(clouds: Sequence[Path], file: Path) -> list[tuple[str, str]]:
    """Each cloud's line of a file, as its location for messages and its text."""
    lines = _lines(file)
    numbers = _frame_numbers(clouds)
    # Checked in all lines, since a gap would shift those after it.
    if empty := [where for where, line in lines if not line.strip()]:
        raise InputError(f"{empty[0]} is empty: give a line for each frame, without gaps")
    if numbers and max(numbers) < len(lines):
        return [lines[number] for number in numbers]
    if len(lines) != len(clouds):
        raise InputError(
            f"{file} has {len(lines)} line(s) for {len(clouds)} cloud(s), up to {clouds[-1].name}: "
            "give a line for each cloud, or for each frame number from 0"
        )
    return lines


def _lines(file: Path) -> list[tuple[str, str]]:
    lines = read_text(file).rstrip().splitlines()
    return [(f"{file}, line {number}", line) for number, line in enumerate(lines, 1)]


def _numbers(line: str) -> Array:
    """A line's numbers, or none if anything in it is no finite number."""
    try:
        values = np.array(line.replace(",", " ").split(), float)
    except ValueError:
        return np.empty(0)
    return values if np.isfinite(values).all() else np.empty(0)


def _stamp(where: str, line: str) -> int:
    values = _numbers(line)
    if len(values) != 1 or abs(values[0]) > _MAX_SECONDS:
        raise InputError(f"{where}: {line[:60]!r} is not a time: give one number, in seconds")
    return round(values[0] * 1e9)


def _transform(where: str, line: str) -> Array:
    values = _numbers(line)
    transform = np.eye(4)
    if len(values) != 12 and values[12:].tolist() != [0, 0, 0, 1]:
        raise InputError(
            f"{where}: {line[:60]!r} is not a pose: give the 12 numbers of a 3 x 4 matrix, "
            "row by row"
        )
    transform[:3] = values[:12].reshape(3, 4)
    rotation = transform[:3, :3]
    with np.errstate(all="ignore"):
        is_rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02)
    if not is_rigid or np.linalg.det(rotation) < 0:
        raise InputError(
            f"{where} holds no rotation: give each row's three values of it, and then its shift"
        )
    return transform


def _lidar_to_camera(file: Path) -> Array:
    for where, line in _lines(file):
        if match := re.match(r"\s*Tr[\s:]+", line):
            return _transform(where, line[match.end() :])
    raise InputError(
        f"{file} has no line Tr: use SemanticKITTI's {CALIBRATION}, or remove it if the poses "
        "are the lidar's own"
    )
