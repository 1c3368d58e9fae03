import numpy as np
import pytest
from toy_drive import driven, write_sequence

from ocl3dss_ros.errors import InputError
from ocl3dss_ros.io.kitti_poses import read_stamped_poses

STILL = "1 0 0 0 0 1 0 0 0 0 1 0"


def test_poses_are_the_lidars_and_frames_may_have_gaps(tmp_path):
    clouds = [*(write_sequence(tmp_path, (5, 0, 2)) / "velodyne").iterdir()]
    for file in tmp_path.glob("*.txt"):
        file.write_text(file.read_text() + "\n \n", "utf-8-sig", newline="\r\n")
    moments = read_stamped_poses(clouds).values()
    assert [stamp for stamp, _ in moments] == [0, 220_000_000, 550_000_000]
    np.testing.assert_allclose([pose for _, pose in moments], [*map(driven, (0, 2, 5))], atol=1e-9)


@pytest.mark.parametrize(
    ("names", "tenths"),
    [
        (("scan2", "scan10"), [0, 1]),
        (("1", "2"), [1, 2]),
        (("1317384506400", "1317384506500"), [0, 1]),
    ],
)
def test_other_names_take_the_lines_in_natural_order(tmp_path, names, tenths):
    clouds = [tmp_path / f"{name}.pcd" for name in names]
    np.savetxt(tmp_path / "poses.txt", [driven(n).ravel() for n in (3, 4)], delimiter=",")
    moments = read_stamped_poses(clouds[::-1])
    assert [moments[cloud].stamp for cloud in clouds] == [n * 10**8 for n in tenths]
    np.testing.assert_allclose(moments[clouds[1]].pose, driven(4))


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("poses.txt", f"{STILL}\n" * 2, "has 2 line.s. for 3 cloud"),
        ("poses.txt", "", "has 0 line"),
        ("poses.txt", f"{STILL}\n\n{STILL}\n{STILL}", "line 2 is empty"),
        ("poses.txt", "0.1 0 0 0 0 0 0 1\n" * 3, "line 1: .* is not a pose"),
        ("poses.txt", f"{STILL}\n{STILL}\n{STILL[:-1]}nan", "line 3: .* is not a pose"),
        ("poses.txt", "1 0 0 0 1 0 0 0 1 5 0 0\n" * 3, "holds no rotation"),
        ("poses.txt", "\udcff", "not UTF-8"),
        ("times.txt", "0\n1\n13:02", "line 3: .* is not a time"),
        ("times.txt", "1317384506400000\n" * 3, "in seconds"),
        ("calib.txt", f"P0: {STILL}", "has no line Tr"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, fault):
    (write_sequence(tmp_path) / name).write_text(text, errors="surrogateescape")
    with pytest.raises(InputError, match=f"{name}.*{fault}"):
        read_stamped_poses([*(tmp_path / "velodyne").iterdir()])
