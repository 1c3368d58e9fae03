import json
import platform
import shutil

import numpy as np
import pytest
from nodes import ending, start
from toys import SHORT, as_flags

from ocl3dss_ros import OTHER, InputError, Learner, Settings
from ocl3dss_ros.benchmark.dry_run import estimate
from ocl3dss_ros.benchmark.evaluation.console import Display
from ocl3dss_ros.benchmark.folder import RunFolder
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.cli import main
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.methods.analytic.method import Analytic


@pytest.fixture
def toy(toy_kitti, tmp_path):
    return lambda name="run", **values: Settings(
        **{**toy_kitti, "features": 32, "output": tmp_path / name, **values}
    )


def test_results_and_report_of_the_default_learner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = run(Settings(**SHORT, unknown=True, checkpoint="saved", tensorboard=True))
    (folder,) = (tmp_path / "runs").iterdir()
    assert json.loads((folder / "results.json").read_text()) == results
    assert results["classes"] == ["car", "road"] and results["synthetic"]
    assert results["counts"] == {"sent": 4, "trained": 4, "scored": 2}
    assert results["miou_seen"][-1] > 80
    assert Learner.load("saved").settings.unknown
    page = (folder / "report.html").read_text()
    assert "<h1>analytic on street (synthetic)</h1>" in page
    assert f"<strong>{results['miou_open'][-1]:.1f}</strong>" in page

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = EventAccumulator(str(folder / "tensorboard")).Reload()
    for tag in ("miou", "1_open/miou"):
        assert [event.step for event in logged.Tensors(tag)] == [1, 2]
    # A forced choice gives every point of the street to the car.
    assert results["miou"][0] < 30 and results["miou_open"][0] > 60


def test_the_stored_settings_repeat_the_run(toy, tmp_path):
    first = run(toy(strategy="er", scenes_per_task=2))
    again = run(Settings(**{**first["settings"], "output": tmp_path / "again"}))
    assert again["confusion"] == first["confusion"]


def test_the_learner_gets_no_label_of_another_task(toy, monkeypatch):
    given, learn = [], Learner.learn

    def spy(learner, scan, labels, classes):
        given.append(set(labels))
        learn(learner, scan, labels, classes)

    monkeypatch.setattr(Learner, "learn", spy)
    run(toy(scenes_per_task=2))
    assert given == [{class_id, OTHER} for class_id in (0, 0, 1, 1, 3, 3)]


@pytest.mark.parametrize("strategy", ["analytic", "er"])
def test_validation_labels_do_not_change_the_learner(toy, toy_kitti, tmp_path, strategy):
    swapped = shutil.copytree(toy_kitti["data"], tmp_path / "swapped")
    for file in swapped.rglob("08/labels/*.label"):
        np.fromfile(file, "<u4")[::-1].tofile(file)
    scores, states = [], []
    for name, data in {"true": toy_kitti["data"], "false": swapped}.items():
        saved = tmp_path / f"{name}.safetensors"
        settings = toy(name, data=data, strategy=strategy, scenes_per_task=2, checkpoint=saved)
        scores.append(run(settings)["confusion"])
        states.append(Learner.load(saved)._history.method.state())
        for source in states[-1].get("sources", ()):
            del source["uid"]
    assert scores[0] != scores[1]
    np.testing.assert_equal(*states)


def test_the_three_orders_end_alike_for_analytic(toy):
    ends = []
    for order in ("car,road,building", "building,car,road"):
        results = run(toy(order, order=order))
        ends.append(dict(zip(results["classes"], results["iou"][-1], strict=True)))
    assert ends[0] == pytest.approx(ends[1], abs=0.5)


@pytest.mark.parametrize(
    "values",
    [
        {"score_every": 4},
        {"strategy": "partial_er", "batch_size": 4},
        {"strategy": "lwf", "scenario": "domain"},
    ],
    ids=str,
)
def test_an_interrupted_run_goes_on_to_the_same_scores(toy, monkeypatch, values):
    unbroken, calls, learn = run(toy("unbroken", **values)), [], Learner.learn
    per_task = unbroken["counts"]["sent"] // len(unbroken["tasks"])

    def learn_until_interrupted(*arguments):
        calls.append(None)
        if len(calls) == per_task + 2:
            raise KeyboardInterrupt
        learn(*arguments)

    monkeypatch.setattr(Learner, "learn", learn_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(toy(**values))
    with pytest.raises(InputError, match="holds a run with seed 0, not 1"):
        run(toy(**values, seed=1))
    resumed = run(toy(**values))
    for key in ("confusion", "counts", "metrics", "memory_bytes", "confusion_open", "metrics_open"):
        assert resumed[key] == unbroken[key]
    assert resumed.get("anytime") == unbroken.get("anytime")
    assert run(toy(**values)) == resumed
    assert len(calls) == unbroken["counts"]["sent"] + 2
    assert not (toy().output / "resume").exists()


@pytest.mark.parametrize("values", [{}, {"strategy": "partial_er", "batch_size": 2}], ids=str)
def test_scoring_within_the_tasks_changes_nothing_that_is_learned(toy, values):
    plain, scored = (
        run(toy(str(every), tasks=2, scenes_per_task=3, score_every=every, **values))
        for every in (None, 1)
    )
    for key in ("confusion", "confusion_open", "memory_bytes"):
        assert scored[key] == plain[key]
    assert scored["anytime"]["clouds"] == [1, 2, 3, 4, 5, 6] and "anytime" not in plain


def test_a_finished_run_prints_its_table_again(toy, capsys):
    results = run(settings := toy(tasks=2, scenes_per_task=1))
    assert run(settings, quiet=False) == results
    last_line = ["mIoU", *(f"{results[key][-1]:.1f}" for key in ("miou_open", "miou"))]
    printed = capsys.readouterr().out
    assert last_line in map(str.split, printed.splitlines())
    (first, _), (final, _) = results["iou_open"]
    loss = f"It forgot {first - final:.1f} points of open IoU on car"
    assert (loss if first - final > 0.05 else "every class at its best open IoU") in printed


@pytest.mark.parametrize("values", [{}, {"scenario": "task", "classes_per_task": 2}], ids=str)
def test_the_scene_holds_the_answers_of_the_open_scores(values, tmp_path):
    results = run(Settings(**SHORT, **values, features=64, output=tmp_path))
    with np.load(tmp_path / "view.npz") as view:
        truth, answers, names = view["truth"], view["predicted"], [*view["names"]]
    for predicted, scores in zip(answers, results["iou_open"], strict=True):
        for name, score in zip(results["classes"], scores, strict=True):
            is_true, is_given = truth == names.index(name), predicted == names.index(name)
            if score is not None:  # The scene is thinned.
                iou = 100 * np.sum(is_true & is_given) / np.sum(is_true | is_given)
                assert iou == pytest.approx(score, abs=2)


def test_a_run_that_began_with_closed_answers_keeps_to_them(toy, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Display, "task_scored", interrupt)
        run(toy(tasks=2, scenes_per_task=1))
    saved = RunFolder(toy()).saved("scores", 1)
    state = checkpoint.read(saved)
    del state["view"]["format_version"]
    checkpoint.write(saved, state)
    run(toy(tasks=2, scenes_per_task=1))
    with np.load(toy().output / "view.npz") as view:
        assert view["format_version"] == 1 and OTHER not in view["predicted"][1]


def test_a_run_of_another_version_is_refused(toy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ocl3dss_ros.benchmark.folder.__version__", "0.1.0")
        run(toy(tasks=1))
    with pytest.raises(InputError, match=r"version 0\.1\.0, not [^:]*: choose another output"):
        run(toy(tasks=1))


def test_a_folder_in_use_or_with_unknown_results_is_refused(toy):
    with RunFolder(toy()).claimed(), pytest.raises(InputError, match="another run is writing"):
        run(toy())
    (toy("other").output).mkdir()
    (toy("other").output / "results.json").write_text("mine")
    with pytest.raises(InputError, match="unknown run"):
        run(toy("other"))


def test_changed_data_is_not_taken_for_the_finished_run(toy, toy_kitti, tmp_path):
    settings = toy(data=shutil.copytree(toy_kitti["data"], tmp_path / "data"))
    results = run(settings)
    file = next(settings.data.rglob("08/labels/*.label"))
    file.touch()
    assert run(settings) == results
    np.full_like(np.fromfile(file, "<u4"), 10).tofile(file)
    with pytest.raises(InputError, match="the data has changed"):
        run(settings)


def test_a_new_run_does_not_replace_a_checkpoint(toy, tmp_path):
    saved = tmp_path / "saved"
    assert run(toy(checkpoint=saved)) == run(toy(checkpoint=saved))
    content = saved.read_bytes()
    with pytest.raises(InputError, match="saved exists"):
        run(toy("other", checkpoint=saved, seed=1))
    assert saved.read_bytes() == content


@pytest.mark.parametrize("values", [{"scenario": "domain"}, {"blur": 0.5}], ids=str)
def test_no_two_examples_share_a_key(toy, monkeypatch, values):
    keys, update = [], Analytic.update

    def noting_keys(method, batch):
        keys.extend(example.key for example in batch)
        update(method, batch)

    monkeypatch.setattr(Analytic, "update", noting_keys)
    assert run(toy(**values))["counts"]["trained"] == len(set(keys))


def test_a_dry_run_counts_the_run_and_writes_nothing(toy, tmp_path):
    needs = estimate(toy(strategy="er", batch_size=4, checkpoint=tmp_path / "saved"))
    assert (needs.updates, needs.validation_clouds, needs.batch_points) == (6, 6, 3000)
    assert 10_000 < needs.replay_bytes < 100_000 and needs.disk_bytes > 5e6
    assert "hours" in str(needs) and not any(tmp_path.iterdir())


def test_the_real_sample(real_data, tmp_path):
    data = real_data / "semantickitti"
    results = run(Settings(dataset="semantickitti", data=data, output=tmp_path, **SHORT))
    assert results["miou_seen"][-1] > 80 and not results["synthetic"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the heaps are glibc's")
def test_a_runs_threads_share_one_heap(tmp_path):
    script = "import ctypes, ocl3dss_ros.cli as c; c.main(); ctypes.CDLL(None).malloc_stats()"
    flags = as_flags({**SHORT, "features": 32, "threads": 2, "output": tmp_path})
    _, printed = ending(start("-c", script, "benchmark", *flags))
    assert "results.json" in printed and printed.count("Arena ") == 1, printed


@pytest.mark.parametrize("name", ["report.html", "view.npz", "run.json"])
def test_a_foreign_file_is_never_overwritten(toy, tmp_path, name):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text("my own")
    with pytest.raises(InputError, match=f"{name} is some other file"):
        run(toy())
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == ["my own"]


def test_a_runs_own_files_are_not_foreign(toy, tmp_path):
    first = run(toy(tasks=1))
    (tmp_path / "run" / "results.json").unlink()
    assert run(toy(tasks=1))["iou"] == first["iou"]


def test_a_comparison_is_not_taken_for_a_runs_own_page(toy, tmp_path):
    run(toy(tasks=1))
    assert main(["report", str(tmp_path / "run"), "--output", str(tmp_path / "other")]) == 0
    with pytest.raises(InputError, match=r"report\.html is some other file"):
        run(toy("other", tasks=1))


def test_the_page_of_a_joint_run_counts_classes_and_names_its_data(toy, tmp_path):
    run(settings := toy(strategy="joint", epochs=1, scenes_per_task=2))
    page = (tmp_path / "run" / "report.html").read_text()
    assert "after a number of classes" in page and "Old and new classes" not in page
    assert f"<td>{settings.data}</td>" in page


def test_the_default_folder_is_named_for_the_settings_that_shape_the_run():
    def name(**values):
        return RunFolder(Settings(strategy="er", **values)).path.name

    assert name().startswith("street-er-") and name(threads=1) == name() != name(seed=1)


def test_a_network_that_runs_out_of_memory_gives_one_line(toy_kitti, tmp_path, capsys):
    values = {**toy_kitti, "strategy": "ft", "features": 2**45, "output": tmp_path}
    assert main(["benchmark", *as_flags(values)]) == 2
    assert capsys.readouterr().err.startswith("ocl3dss: out of memory: ")
