"""A picture of what the camera teaches, in which a bad calibration is seen at once."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from PIL import Image

from ..core.scan import Array
from .projection import VisiblePoints, cells_of

_MAX_SIDE = 960  # Of the longer side, in pixels.
_MIN_SIDE = 480
_TINT = 0.45
_RAMP = np.array([(255, 40, 40), (255, 230, 0), (0, 230, 90), (0, 220, 255), (110, 90, 255)])
"""From near to far."""
_SPACING = 4  # A square of so many pixels gets one dot at most, so that the image shows through.


def preview(
    image: Array,
    label_image: Array,
    colors: Sequence[Sequence[int]] | Array,
    visible: VisiblePoints,
) -> bytes:
    """A JPEG of the image, tinted by its labels, with a dot for each point that it sees.

    `label_image` has any scale. Its values are places in `colors`, and any other has no tint.
    """
    longest = max(image.shape[:2])
    scale = np.clip(longest, _MIN_SIDE, _MAX_SIDE) / longest
    height, width = (max(round(side * scale), 1) for side in image.shape[:2])
    canvas = np.array(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))
    centres = (np.indices((width, height)).T.reshape(-1, 2) + 0.5) / (width, height)
    labels = label_image[cells_of(centres, label_image.shape)].reshape(height, width)
    tinted = (labels >= 0) & (labels < len(colors))
    tints = np.reshape(colors, (-1, 3))[labels[tinted]]
    canvas[tinted] = (1 - _TINT) * canvas[tinted] + _TINT * tints
    if len(visible):
        _draw_points(canvas, visible)
    file = BytesIO()
    # Subsampled colour would grey the dots.
    Image.fromarray(canvas).save(file, "JPEG", quality=80, subsampling=0)
    return file.getvalue()


def _draw_points(canvas: Array, visible: VisiblePoints) -> None:
    height, width, _ = canvas.shape
    nearest_first = visible.ranges.argsort()
    rows, columns = cells_of(visible.pixels[nearest_first], canvas.shape)
    _, drawn = np.unique(rows // _SPACING * width + columns // _SPACING, return_index=True)
    # By the logarithm, within this view's own span, so that a room has as many colours as a street.
    logs = np.log(visible.ranges[nearest_first[drawn]])
    near, far = np.quantile(logs, (0.01, 0.99))
    stops = np.linspace(near, max(far, near + 0.5), len(_RAMP))
    shades = np.stack([np.interp(logs, stops, channel) for channel in _RAMP.T], axis=1)
    for down, right in np.ndindex(2, 2):
        dots = (
            (rows[drawn] + down).clip(max=height - 1),
            (columns[drawn] + right).clip(max=width - 1),
        )
        canvas[dots] = shades
