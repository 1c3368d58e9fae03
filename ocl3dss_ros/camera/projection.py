"""Which of a scan's points a camera sees, at which pixels, and a picture of that."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_cdt, grey_closing

from ..core.scan import UNLABELLED, Array, Labels, Scan
from ..errors import InputError
from .calibration import Calibration

_CELL = np.radians(0.2)  # The width of a cell of the depth map, at the image's centre.
_MAX_CELLS = 1024  # Along a side of that map.
_WIDEST_GAP = 21  # In cells, between two beams of the sparsest lidar.
_HIDDEN_RATIO = 1.1  # A point is hidden if it is so many times as far as the surface over it.
_MAX_SIDE = 960  # Of the longer side, in pixels.
_MIN_SIDE = 480
_TINT = 0.45
_RAMP = np.array([(255, 40, 40), (255, 230, 0), (0, 230, 90), (0, 220, 255), (110, 90, 255)])
"""From near to far."""
_SPACING = 4  # A square of so many pixels gets one dot at most, so that the image shows through.


class VisiblePoints:
    """The points that are in a camera's view, and not hidden from it by nearer ones.

    `to_camera` is the 4 x 4 from the scan's frame to the camera's optical frame.
    """

    points: Array  # Their places in the scan.
    pixels: Array  # (u, v) of each, from 0 to 1 across the image and down it.
    ranges: Array  # From the camera.

    def __init__(self, scan: Scan, to_camera: Array, calibration: Calibration) -> None:
        to_camera = np.asarray(to_camera, float)
        if to_camera.shape != (4, 4) or not np.isfinite(to_camera).all():
            raise InputError("the camera's pose is no finite 4 x 4 matrix: check its transform")
        self.scan = scan
        self.calibration = calibration
        valid = np.flatnonzero(scan.valid)
        xyz = scan.xyz.take(valid, axis=0) @ to_camera[:3, :3].T + to_camera[:3, 3]
        points, pixels, ranges = calibration.project(xyz)
        seen = ranges < _HIDDEN_RATIO * _surface_ranges(pixels, ranges, calibration)
        self.points = valid[points[seen]]
        self.pixels = pixels[seen]
        self.ranges = ranges[seen]

    def __len__(self) -> int:
        return len(self.points)

    def labels_of(self, label_image: Array) -> Labels:
        """Each point's pixel, in an image of any scale. What no label can hold is UNLABELLED."""
        ids = np.asarray(label_image)
        if ids.ndim != 2 or not ids.size or ids.dtype.kind not in "iu":
            raise InputError(
                f"the label image is {ids.dtype} of shape {ids.shape}: give an integer a pixel"
            )
        found = ids[cells_of(self.pixels, ids.shape)].astype(np.int64)
        labels = np.full(len(self.scan), UNLABELLED, np.uint16)
        labels[self.points] = np.where((found >= 0) & (found < UNLABELLED), found, UNLABELLED)
        return labels


def cells_of(pixels: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The rows and the columns of the visible points' `pixels`, in an image of that shape."""
    columns, rows = (pixels * (shape[1], shape[0])).astype(np.intp).T
    return rows, columns


def _surface_ranges(pixels: Array, ranges: Array, calibration: Calibration) -> Array:
    """The range of the nearest surface at each pixel, once the gaps between beams are closed.

    A closing takes only what has nearer points on every side, and so spares a grazed road.
    """
    if not len(ranges):
        return ranges
    angles = (calibration.height, calibration.width) / calibration.matrix.diagonal()[1::-1]
    shape = tuple(np.ceil(angles / _CELL).clip(1, _MAX_CELLS).astype(int))
    cells = tuple(each + _WIDEST_GAP for each in cells_of(pixels, shape))
    nearness = np.zeros(np.add(shape, 2 * _WIDEST_GAP), np.float32)
    np.maximum.at(nearness, cells, (1 / ranges).astype(np.float32))
    scanned = grey_closing(nearness > 0, _WIDEST_GAP)
    half_gap = int(np.quantile(distance_transform_cdt(nearness == 0)[scanned], 0.9)) + 1
    return 1 / grey_closing(nearness, 2 * half_gap + 1)[cells]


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


def notice(text: str) -> bytes:
    """A JPEG that says why there is no preview."""
    canvas = Image.new("RGB", (240, 60), (48, 48, 48))
    ImageDraw.Draw(canvas).text((12, 24), text, fill="white")
    file = BytesIO()
    canvas.save(file, "JPEG", quality=95)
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
