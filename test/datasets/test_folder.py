import numpy as np
import pytest
from formats_on_disk import write_ply
from hypothesis import given
from hypothesis import strategies as st

from ocl3dss_ros import UNLABELLED, InputError, Learner, Scan, Settings
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.core.scan import UNANNOTATED
from ocl3dss_ros.datasets import classes_of, open_dataset
from ocl3dss_ros.io.class_lists import read_class_list
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields


def make(folder, names=("train/a", "val/b"), labels=(0, 1, 1), classes="gravel\ncrate\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{name}.npy", np.column_stack([np.ones((len(labels), 3)), labels]))
    (folder / "classes.txt").write_text(classes)
    return {"dataset": "folder", "data": folder}


def test_a_survey_counts_only_if_it_has_labels_and_is_no_original(tmp_path, refusal, caplog):
    values = make(tmp_path)
    fields = scan_fields(Scan(np.ones((3, 3)), rgb=np.ones((3, 3), int)))
    write_cloud(tmp_path / "train/a.las", fields)
    write_cloud(tmp_path / "train/c.laz", fields | {"classification": np.uint8([1, 0, 1])})
    dataset = opened(values)
    assert [dataset.read(scene)[1].tolist() for scene in dataset.train] == [[0, 1, 1], [1, 0, 1]]
    assert "Skipped 1 LAS" in caplog.text
    write_cloud(tmp_path / "train/raw.las", fields)
    assert "raw.las has no labels" in refusal(**values)


def opened(values, **more):
    return open_dataset(Settings(**values, **more))


def test_mixed_files_in_map_coordinates_run_and_the_learner_outlives_them(tmp_path):
    street, data = open_dataset(Settings()), tmp_path / "mes données"
    for name, scene in {"train/a.pcd": 0, "train/b.npy": 1, "val/c.ply": 2}.items():
        scan, labels = street.read(street.train[scene])
        xyz = scan.xyz[::4] + np.array([456_789.0, 5_432_109.0, 0])
        write_cloud(data / name, dict(zip("xyz", xyz.T, strict=True)) | {"label": labels[::4]})
    (data / "classes.txt").write_text("1 road\n3 building\n")
    saved = tmp_path / "saved"
    results = run(
        Settings(dataset="folder", data=data, output=tmp_path / "run", checkpoint=saved, threads=1)
    )
    assert results["classes"] == ["road", "building"] and results["miou"][-1] > 80
    data.rename(tmp_path / "moved")
    assert [info.name for info in Learner.load(saved).classes] == ["road", "building"]


def test_a_mesh_keeps_its_vertices_in_order(tmp_path, room_scans):
    values, (scan, labels) = make(tmp_path, ["val/b"]), room_scans[0]
    (tmp_path / "train").mkdir()
    write_ply(tmp_path / "train/a.ply", scan.xyz, scan.rgb, labels % 2)
    found, ids = (folder := opened(values)).read(folder.train[0])
    assert (found.xyz == scan.xyz).all() and (found.rgb == scan.rgb).all()
    assert (ids == labels % 2).all()


def test_splits_name_folders_or_files(tmp_path, refusal):
    values = make(tmp_path, ["00/a", "00/b", "Yard/north/c", "Yard/d"])
    folder = opened(values, train_split=[0, "yard/north/"], val_split="Yard\\d")
    assert [scene.domain for scene in folder.train] == ["00", "00", "Yard/north"]
    assert [scene.name for scene in folder.val] == ["Yard/d.npy"]
    assert "both hold Yard/d.npy" in refusal(**values, train_split="Yard", val_split="Yard/d.npy")
    assert "'shed' is neither" in refusal(**values, train_split="shed", val_split="00")
    assert "no clouds in a folder val" in refusal(**values, train_split="00")


def test_without_train_and_val_the_last_fifth_is_held_out(tmp_path, caplog):
    folder = opened(make(tmp_path, "abcdefghij"))
    assert len(folder.train) == 8 and [scene.name for scene in folder.val] == ["i.npy", "j.npy"]
    assert "scoring on its last 2" in caplog.text


def test_labels_become_places_in_the_class_list(tmp_path):
    folder = opened(make(tmp_path, labels=(1, 0, -1, 255, 65535, np.nan)))
    assert folder.read(folder.val[0])[1].tolist() == [1, 0, *[UNANNOTATED] * 4]
    assert folder.point_counts(folder.val).tolist() == [[1, 1]]
    # The clouds are unchanged, so a count cached by file alone would be stale.
    (tmp_path / "classes.txt").write_text("255: sky\n7: unused\n1: crate\n")
    folder = opened({"dataset": "folder", "data": tmp_path})
    assert [info.name for info in folder.classes] == ["crate", "unused", "sky"]
    assert folder.point_counts(folder.val).tolist() == [[1, 0, 1]]
    labels = folder.read(folder.val[0])[1].tolist()
    assert labels == [0, UNLABELLED, UNANNOTATED, 2, UNANNOTATED, UNANNOTATED]


def test_label_field_names_another_field(tmp_path, refusal):
    values = make(tmp_path)
    for name in ("train/a.npy", "val/b.npy"):
        np.save(tmp_path / name, np.ones(2, [(field, "f4") for field in ("x", "y", "z", "Kind")]))
    assert "has no field label, only x, y, z, kind" in refusal(**values)
    folder = opened(values, label_field="Kind")
    assert folder.point_counts(folder.train).tolist() == [[0, 2]]


def test_faults_are_named_before_training(tmp_path, refusal):
    assert "classes.txt is missing" in refusal(dataset="folder", data=tmp_path)
    assert "holds 1 cloud" in refusal(**make(tmp_path, ["train/a"]))
    assert "a.npy has the label 2, and classes.txt" in refusal(**make(tmp_path, labels=(1, 2)))
    assert "label 0.25: labels are whole" in refusal(**make(tmp_path, labels=(0.25,)))


@pytest.mark.parametrize(
    "text",
    [
        "gravel\nwooden crate",
        "\ufeffgravel\r\n\r\n  wooden  crate\t\r\n\r\n",
        '# ours\n"gravel",\n,\n"wooden crate",\n',
        "0.0 gravel\n1. wooden crate\n",
        "1;wooden crate\n0;gravel\n",
        "0\tgravel\n1\twooden crate\n",
    ],
)
def test_class_lists_as_people_save_them(text, tmp_path):
    (tmp_path / "classes.txt").write_bytes(text.encode())
    table = classes_of(Settings(dataset="folder", data=tmp_path))
    assert [info.name for info in table] == ["gravel", "wooden crate"]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"\n", "names 0 classes"),
        (b"Name\ngravel", "line 1: 'Name' looks like a heading"),
        (b"id,name\n0,gravel", "line 1: 'id,name' has no id"),
        (b"gravel: 1\ncrate: 0", "several columns"),
        (b"gravel,crate", "several columns"),
        (b"gravel\n\nGravel", "line 3: 'Gravel' repeats"),
        (b"1 gravel\n1 crate", "repeats"),
        ("gravel".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_doubtful_class_list_is_refused(content, fault, tmp_path):
    (tmp_path / "classes.txt").write_bytes(content)
    with pytest.raises(InputError, match=fault):
        read_class_list(tmp_path / "classes.txt")


@given(st.binary(max_size=30) | st.text('01 -,:"#\n\r\0aAé', max_size=30).map(str.encode))
def test_any_class_list_gives_distinct_names_or_one_line(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "classes.txt").write_bytes(content)
    try:
        names = [info.name.casefold() for info in read_class_list(path).table]
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert all(names) and len(set(names)) == len(names) > 0
