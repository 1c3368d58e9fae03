"""Rigid transforms: as 4 x 4 matrices, and as a position with a quaternion."""

import math
from typing import Any

import numpy as np

from ..core.scan import MAX_COORDINATE, Array
from ..errors import InputError
from ..native.kernels import kernel

Pose = tuple[float, ...]  # x, y, z, and then the quaternion's x, y, z and w.
IDENTITY: Pose = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)
_Vector = tuple[float, ...]  # Plain numbers, as a cloud takes dozens of poses and NumPy is slow.
_MIN_BEND = -0.3  # A way that bends more against the turn has a jump or noise in it.
_NO_TURN = 1e-6  # In radians.


def checked_pose(pose: Any) -> Array:
    """A copy of a caller's 4 x 4 matrix, which must be a rotation and a translation."""
    try:
        matrix = np.array(pose, np.float64)
    except (TypeError, ValueError):
        raise InputError("pose: give a 4 x 4 matrix of numbers") from None
    if matrix.shape != (4, 4):
        raise InputError(f"pose: give a 4 x 4 matrix, not one of shape {matrix.shape}")
    if not (np.abs(matrix) <= MAX_COORDINATE).all():
        raise InputError("pose: give finite numbers, in metres")
    if not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-6):
        raise InputError("pose: its last row must be 0, 0, 0, 1: is it transposed?")
    rotation = matrix[:3, :3]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or np.linalg.det(rotation) < 0:
        raise InputError("pose: its upper left 3 x 3 is no rotation: it scales, shears or mirrors")
    return matrix


def levelling(up: Array) -> Array:
    """The smallest rotation that takes a unit vector to z, as 4 x 4."""
    x, y, z = up
    if z < 1e-9 - 1:
        return np.diag([1.0, -1.0, -1.0, 1.0])
    cross = np.array([[0, 0, -x, 0], [0, 0, -y, 0], [x, y, 0, 0], [0, 0, 0, 0]])
    return np.eye(4) + cross + cross @ cross / (1 + z)


def angle_between(one: Array, other: Array) -> float:
    """The angle of the rotation from one matrix to the other, in radians."""
    return np.arccos(np.clip((np.vdot(one[:3, :3], other[:3, :3]) - 1) / 2, -1, 1))


def matrix_of(pose: Pose) -> Array:
    """The matrix of a position and a quaternion."""
    x, y, z, w = _unit(pose[3:])
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), pose[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), pose[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), pose[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def values_of(matrix: Array) -> Pose:
    """The position and the quaternion of a matrix."""
    (xx, xy, xz, x), (yx, yy, yz, y), (zx, zy, zz, z) = matrix[:3].tolist()
    # For a rotation, this is four times the outer product of its quaternion with itself.
    outer = np.array(
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    # Each product leads closer to the nearest rotation, where the matrix is not quite one.
    quaternion = outer[outer.diagonal().argmax()] @ outer @ outer @ outer
    return x, y, z, *_unit(quaternion.tolist())


def interpolate(one: Pose, other: Pose, share: float) -> Pose:
    """The pose at that share of the straight way from one to the other, as tf2 has it."""
    axis, angle = _turn_between(one, other)
    moved = (a + share * (b - a) for a, b in zip(one[:3], other[:3], strict=True))
    return (*moved, *_product(_quaternion(axis, share * angle), _unit(one[3:])))


def continued(one: Pose, other: Pose, share: float, bend: float = 1.0) -> Pose:
    """The same along an arc, so that a share beyond 0 and 1 continues a constant twist.

    The way turns by `bend` times as much as the pose does.
    """
    axis, angle = _turn_between(one, other)
    straight = interpolate(one, other, share)
    half = bend * angle / 2
    if half < _NO_TURN:
        return straight
    chord = _shift(one, other)
    along = _dot(chord, axis)
    scale = math.sin(share * half) / math.sin(half)
    forward = scale * math.cos((share - 1) * half)
    sideways = scale * math.sin((share - 1) * half)
    parts = zip(one[:3], axis, chord, _cross(axis, chord), strict=True)
    moved = (
        start + share * along * a + forward * (c - along * a) + sideways * side
        for start, a, c, side in parts
    )
    return (*moved, *straight[3:])


def bend_of(first: Pose, second: Pose, third: Pose) -> float:
    """The `bend` of a way through three poses: 1 for a car, and 0 for a drone that only spins."""
    axis, angle = _turn_between(first, third)
    if angle < _NO_TURN:
        return 1.0
    before = _cross(axis, _shift(first, second))
    after = _cross(axis, _shift(second, third))
    turn = math.atan2(_dot(_cross(before, after), axis), _dot(before, after))
    bend = turn / (angle / 2)
    return min(max(bend, 0.0), 1.0) if bend > _MIN_BEND else 1.0


def _turn_between(one: Pose, other: Pose) -> tuple[_Vector, float]:
    """The axis, in the parent's frame, and the angle of the shortest rotation."""
    x, y, z, w = one[3:]
    *vector, scalar = _product(other[3:], (-x, -y, -z, w))
    sine = math.hypot(*vector)
    if not sine:
        return (0.0, 0.0, 1.0), 0.0
    axis = tuple(part / math.copysign(sine, scalar) for part in vector)
    return axis, 2 * math.atan2(sine, abs(scalar))


def _quaternion(axis: _Vector, angle: float) -> _Vector:
    return (*(part * math.sin(angle / 2) for part in axis), math.cos(angle / 2))


def _product(one: _Vector, other: _Vector) -> _Vector:
    a, b, c, d = one
    x, y, z, w = other
    return (
        d * x + a * w + b * z - c * y,
        d * y + b * w + c * x - a * z,
        d * z + c * w + a * y - b * x,
        d * w - a * x - b * y - c * z,
    )


def _unit(vector: _Vector) -> _Vector:
    length = math.hypot(*vector)
    return tuple(part / length for part in vector)


def _shift(one: Pose, other: Pose) -> _Vector:
    return other[0] - one[0], other[1] - one[1], other[2] - one[2]


def _dot(a: _Vector, b: _Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: _Vector, b: _Vector) -> _Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def transformed(pose: Array, xyz: Array, precision: Any = None) -> Array:
    """Positions in the pose's parent frame, by default in their own precision."""
    result = np.empty(xyz.shape, precision or xyz.dtype)
    _transform(np.ascontiguousarray(pose), xyz.ravel(), result.ravel())
    return result


@kernel
def _transform(pose: Array, xyz: Array, out: Array) -> None:
    """A matrix product would wake BLAS's threads, which then spin on the learner's cores.

    The arrays are flat, so that the compiler knows their steps and takes several points at once.
    """
    # As plain numbers, or each would be read again for every point.
    xx, xy, xz, shift_x = pose[0, 0], pose[0, 1], pose[0, 2], pose[0, 3]
    yx, yy, yz, shift_y = pose[1, 0], pose[1, 1], pose[1, 2], pose[1, 3]
    zx, zy, zz, shift_z = pose[2, 0], pose[2, 1], pose[2, 2], pose[2, 3]
    for i in range(len(xyz) // 3):
        x, y, z = xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]
        out[3 * i] = xx * x + xy * y + xz * z + shift_x
        out[3 * i + 1] = yx * x + yy * y + yz * z + shift_y
        out[3 * i + 2] = zx * x + zy * y + zz * z + shift_z
