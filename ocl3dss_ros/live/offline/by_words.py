"""Labelling a recording's clouds by its images, for `learn` and for the page."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ...errors import InputError
from ..camera.labeller import LabelledShot, Labeller
from ..camera.shots import Shot
from ..camera.words import Vocabulary
from .shots import RecordedShots


def labelled_shots(
    source: Path,
    shots: RecordedShots,
    labeller: Labeller,
    vocabulary: Vocabulary,
    warn: Callable[[str], object],
) -> Iterator[tuple[Shot, LabelledShot]]:
    """An image that cannot be used is left out with a warning. If none can, that is an error."""
    faults, done = [], 0
    for make in shots.makers:
        try:
            shot = make()
        except InputError as error:
            faults.append(str(error))
            continue
        done += 1
        yield shot, labeller(shot, vocabulary)
    if not done:
        cause = faults[0] if faults else "no cloud was recorded near any of them"
        raise InputError(f"{source}: no image can be used: {cause}")
    if faults:
        warn(f"{source}: left out {len(faults)} image(s), the first because {faults[0]}")
