"""`ocl3dss upgrade` and `ocl3dss unlearn`."""

from pathlib import Path

import numpy as np
import pytest
from model_files import RELEASED, released, saved, small, with_plugin
from yard import CLASSES, yard
from yard_lessons import SCAN, click, learned, least_recall, outcome

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.learner.saved import read_model
from ocl3dss_ros.learner.summary import label_sources
from ocl3dss_ros.methods.specification import SpecificationV2


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return main([*map(str, arguments)])


def taught():
    learner = learned(backbone="geometric")
    click(learner, CLASSES[-1])
    return learner


@pytest.fixture
def old(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ocl3dss_ros.learner.learner.new_specification", lambda _: SpecificationV2())
        return saved(taught(), Path("old"))


def test_an_upgraded_model_is_as_if_it_had_been_taught_anew_and_can_go_back(old, capsys):
    before = old.read_bytes(), outcome(Learner.load(old))
    assert run("info", old) == 0
    assert "ocl3dss upgrade moves it to version 3" in capsys.readouterr().out
    assert run("upgrade", old) == run("upgrade", old) == 0
    assert "of version 3 already" in capsys.readouterr().out
    assert outcome(Learner.load(old)) == outcome(taught()) != before[1]
    (revision,) = Path("old.revisions").glob("*.safetensors")
    assert revision.read_bytes() == before[0]
    assert run("restore", old) == 0
    assert outcome(Learner.load(old)) == before[1]


@pytest.mark.parametrize("name", ["started", "clicked", "merged"])
def test_a_released_model_keeps_its_classes_and_clicks_and_mostly_its_labels(name, tmp_path):
    stored = np.load(RELEASED / "276caf3" / "scan.npz")
    before = Learner.load(path := released(f"276caf3/{name}", tmp_path))
    assert run("upgrade", path) == 0
    assert read_model(path).specification.version == 3
    after = Learner.load(path)
    assert (after.classes, after.clicks) == (before.classes, before.clicks)
    scan = Scan(stored["xyz"], stored["intensity"])
    labels = [each.predict(scan, unknown=False).labels for each in (before, after)]
    assert np.mean(labels[0] == labels[1]) > 0.7


def test_a_merge_is_of_the_newest_version_in_any_order(old):
    new = saved(learned(seeds=[2], backbone="geometric"), Path("new"))
    assert run("merge", old, new, "--output=one") == run("merge", new, old, "--output=other") == 0
    assert read_model("one").specification.version == 3
    assert outcome(Learner.load("one")) == outcome(Learner.load("other"))


def test_what_cannot_be_changed_is_left_as_it_is(old, tmp_path, capsys):
    first = released("0.1.0/analytic", tmp_path)
    plain = saved(small(), Path("plain"))
    mark = with_plugin(old, "backbone")
    for arguments, cause in [
        (("upgrade", first), "kept no samples"),
        (("unlearn", first, "labels"), "cannot take labels back"),
        (("unlearn", plain, "labels"), "it has none"),
        (("upgrade", old), "allow plug-ins"),
    ]:
        before = arguments[1].read_bytes()
        assert run(*arguments) == 2
        assert cause in capsys.readouterr().err
        assert arguments[1].read_bytes() == before
    assert not mark.exists()
    assert not [*tmp_path.glob("*.revisions")]


def test_only_the_data_of_one_learn_names_its_source(capsys):
    for seed, name in enumerate("abc"):
        learn(name, seed)
    assert run("learn", "a", "b", "--checkpoint=model") == 0
    for data in (["a", "c"], ["a", "typo"]):
        assert run("unlearn", "model", *data) == 2
        assert f"keeps no '{' '.join(data)}' apart" in capsys.readouterr().err
    assert run("unlearn", "model", "b", "a") == 0
    assert len(label_sources(read_model("model"))) == 3


def learn(name, seed, shift=0):
    scan, truth = yard(seed)
    Path(name).mkdir(parents=True)
    labels = (truth.astype(np.int32) + shift) % len(CLASSES)
    write_cloud(Path(name, "cloud.npy"), {**scan_fields(scan), "label": labels})
    flags = "--checkpoint=model", "--features=128", "--classes=paving,wall,bush,crate"
    assert run("learn", name, *flags) == 0


def test_one_learn_is_taken_back_from_between_others_and_stays_out_of_merges(tmp_path, capsys):
    learn("monday/labels", 0)
    learn("camera", 1, shift=1)
    learn("friday/labels", 2)
    Path("copy").write_bytes(Path("model").read_bytes())
    assert run("info", "model") == 0
    assert f"{tmp_path}/camera" in capsys.readouterr().out
    spoiled = outcome(Learner.load("model"))
    assert run("unlearn", "model", "./camera/") == 0
    mended = Learner.load("model")
    assert outcome(mended) != spoiled
    assert least_recall(mended, scan=SCAN) > 0.9
    assert run("merge", "copy", "model", "--output=merged") == 0
    assert outcome(Learner.load("merged")) == outcome(mended)
    assert run("restore", "model") == 0
    assert outcome(Learner.load("model")) == spoiled
