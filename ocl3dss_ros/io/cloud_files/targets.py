"""Which clouds an offline job reads, and the file that each becomes."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import InputError
from ..class_lists import is_class_list
from ..kitti_poses import CALIBRATION, POSES, TIMES
from . import SUFFIXES, WRITABLE_SUFFIXES, files_in

OUTPUT_FORMATS = ("ply", "pcd", "las", "laz", "npy", "label", "kitti")  # The formats of `segment`.
ONLY_LABELS = ("label", "kitti")  # Those that have no other fields, and ids of their own.
_FORMATS = (*WRITABLE_SUFFIXES, ".label")
_OTHER_FORMATS = (
    ".bin", ".csv", ".tsv", ".txt", ".xyz", ".pts", ".ptx", ".asc", ".e57", ".obj", ".stl",
    ".npz", ".h5", ".hdf5", ".json", ".parquet", ".xlsx", ".zip", ".bag", ".mcap", ".db3",
)  # fmt: skip
INPUT_LABELS_FOLDER = "input_labels"
SET_BY = "set_by"  # The name of a field, and the folder and ending of its files.
TRACKS_FILE = "tracks.csv"
_MAX_LISTED = 10  # The files of one kind that a warning names.

logger = logging.getLogger(__name__)


def targets_of(sources: Sequence[Path], output: Path, kind: str | None) -> dict[Path, list[Path]]:
    """The new files that each cloud becomes: one for each of the sources that holds it."""
    clouds = [(cloud, name) for source in sources for cloud, name in _clouds(source)]
    ending = "" if output.is_dir() else output.suffix.lower()
    is_file = ending in _FORMATS
    is_one_file = len(clouds) == 1 and sources[0].is_file()
    if not is_file and (ending in _OTHER_FORMATS or (is_one_file and ending[1:].isalpha())):
        raise InputError(
            f"output: {ending} is not a format that can be written: give one of "
            f"{', '.join(_FORMATS)}, or end a folder's name with /"
        )
    if is_file and len(clouds) > 1:
        raise InputError(f"output: {output} is one file for {len(clouds)} clouds: give a folder")
    if is_file and kind and ending != f".{kind}":
        raise InputError(f"format: {kind} is not the format of {output}: leave it out")
    made_from: dict[Path, Path] = {}
    for cloud, name in clouds:
        suffix = f".{kind}" if kind else cloud.suffix.lower().replace(".bin", ".ply")
        folder = cloud.absolute().parent
        if suffix == ".label" and folder.name == "velodyne":
            name = Path("sequences", folder.parent.name, "predictions", cloud.name)
        target = output if is_file else output / name.with_suffix(suffix)
        if target.exists():
            raise InputError(f"output: {target} exists and is never overwritten: choose another")
        if target in made_from:
            raise InputError(
                f"output: {made_from[target]} and {cloud} would both become {target}: "
                "segment them into separate folders"
            )
        made_from[target] = cloud
    targets: dict[Path, list[Path]] = {}
    for target, cloud in made_from.items():
        targets.setdefault(cloud, []).append(target)
    return targets


def clouds_of(sources: Sequence[Path]) -> list[Path]:
    """The cloud files that these files and folders hold, each once."""
    clouds = (cloud for source in sources for cloud, _ in _clouds(source))
    return [*{os.path.abspath(cloud): cloud for cloud in clouds}.values()]


def folder_of(cloud: Path) -> Path:
    """A cloud's folder, without following links: poses lie beside a link `velodyne` itself."""
    return Path(os.path.abspath(cloud.parent))


def clouds_beside(clouds: Sequence[Path]) -> list[Path]:
    """These clouds of one folder, and the others of their formats in it."""
    suffixes = {cloud.suffix.lower() for cloud in clouds}
    others = (path for path in clouds[0].parent.glob("[!.]*") if path.suffix.lower() in suffixes)
    return [*{*clouds, *others}]


def require_folder_output(output: Path, reason: str) -> None:
    """Refuse a file's name for an output that is a folder."""
    if not output.is_dir() and output.suffix.lower() in (*_FORMATS, *_OTHER_FORMATS):
        raise InputError(f"output: {reason}: leave {output.suffix} out")


def warn_of_clouds_in_bag(source: Path) -> None:
    """Name the cloud files inside a bag's folder, which are not read."""
    if source.is_dir():
        clouds = [path for path in files_in(source) if path.suffix.lower() in SUFFIXES]
        for names in _listed(clouds, source):
            logger.warning("%s is read as a bag: skipped %s", source, names)


def _clouds(source: Path) -> list[tuple[Path, Path]]:
    """The cloud files of a source, each with its name inside the output."""
    wanted = f"give a bag, or {', '.join(SUFFIXES)} files or their folder"
    if source.is_dir():
        files = files_in(source)
        clouds = [path for path in files if path.suffix.lower() in SUFFIXES]
        others = [path for path in files if path.suffix.lower() not in SUFFIXES]
        if not clouds:
            held = f", only {next(_listed(others, source))}" if others else ""
            raise InputError(f"{source} holds no clouds{held}: {wanted}")
        for names in _listed([path for path in others if not _is_of_sequence(path)], source):
            logger.warning("%s: skipped what is no cloud file: %s", source, names)
        return [(path, path.relative_to(source)) for path in clouds]
    if not source.exists():
        raise InputError(f"{source} does not exist: {wanted}")
    if source.suffix.lower() not in SUFFIXES:
        raise InputError(f"{source} is not a cloud file: {wanted}")
    return [(source, Path(source.name))]


def _is_of_sequence(file: Path) -> bool:
    """Whether a file is one that a data set keeps with its scans, and so no surprise."""
    is_labels = file.suffix == ".label" and file.parent.name in ("labels", INPUT_LABELS_FOLDER)
    is_image = file.parent.name.startswith("image_") and file.suffix == ".png"
    is_named = file.name in (POSES, CALIBRATION, TIMES, TRACKS_FILE, "classes.yaml")
    return is_labels or is_image or is_named or is_class_list(file) or file.suffix == f".{SET_BY}"


def _listed(files: Sequence[Path], folder: Path) -> Iterator[str]:
    """A line for each kind of file, so that thousands of one kind hide no other."""
    kinds: dict[str, list[str]] = {}
    for file in files:
        kinds.setdefault(file.suffix.lower(), []).append(str(file.relative_to(folder)))
    for names in kinds.values():
        more = len(names) - _MAX_LISTED
        yield ", ".join(names[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
