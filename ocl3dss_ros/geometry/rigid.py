"""Rigid transforms: as 4 x 4 matrices, and as a position with a quaternion."""

from typing import Any

import numpy as np

from ..core.scan import MAX_COORDINATE, Array
from ..errors import InputError
from ..native.kernels import kernel

Pose = tuple[float, ...]  # x, y, z, and then the quaternion's x, y, z and w.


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
    from scipy.spatial.transform import Rotation  # Slow to import, and a robot may have no TF.

    matrix = np.eye(4)
    matrix[:3, 3] = pose[:3]
    matrix[:3, :3] = Rotation.from_quat(pose[3:]).as_matrix()
    return matrix


def values_of(matrix: Array) -> Pose:
    """The position and the quaternion of a matrix."""
    from scipy.spatial.transform import Rotation

    return (*matrix[:3, 3].tolist(), *Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist())


def interpolate(one: Pose, other: Pose, share: float) -> Pose:
    """The pose at that share of the way from one to the other, or beyond them."""
    from scipy.spatial.transform import Rotation

    start = Rotation.from_quat(one[3:])
    end = Rotation.from_quat(other[3:])
    turned = start * Rotation.from_rotvec(share * (start.inv() * end).as_rotvec())
    moved = (a + share * (b - a) for a, b in zip(one[:3], other[:3], strict=True))
    return (*moved, *turned.as_quat().tolist())


def transformed(pose: Array, xyz: Array, precision: Any = None) -> Array:
    """Positions in the pose's parent frame, by default in their own precision."""
    result = np.empty(xyz.shape, precision or xyz.dtype)
    _transform(np.ascontiguousarray(pose), xyz.reshape(-1, 3), result.reshape(-1, 3))
    return result


@kernel
def _transform(pose: Array, xyz: Array, out: Array) -> None:
    """A matrix product would wake BLAS's threads, which then spin on the learner's cores."""
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        for k in range(3):
            out[i, k] = pose[k, 0] * x + pose[k, 1] * y + pose[k, 2] * z + pose[k, 3]
