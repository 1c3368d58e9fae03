import numpy as np
import pytest
from live_parts import opened
from model_files import released, saved, small, with_plugin
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH
from yard import yard

from ocl3dss_ros import OTHER, InputError, Learner, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.learner.merging import merge_models


def run(*models, output):
    return main(["merge", *map(str, models), "--output", str(output)])


@pytest.fixture
def merged(tmp_path_factory):
    def merge(*learners):
        folder = tmp_path_factory.mktemp("models")
        paths = [saved(each, folder / f"model{n}") for n, each in enumerate(learners)]
        assert run(*paths, output=folder / "merged") == 0
        return Learner.load(folder / "merged")

    return merge


def clicked(learner=None, **places):
    learner = learner or small()
    for name, position in places.items():
        learner.teach(SCAN, position, name)
    return learner


def names(learner):
    return [info.name for info in learner.classes]


def assert_same(one, other, scan=SCAN):
    assert (one.classes, one.learned, one.clicks) == (other.classes, other.learned, other.clicks)
    ours, theirs = one.predict(scan), other.predict(scan)
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    np.testing.assert_array_equal(ours.confidence, theirs.confidence)


def test_itself_or_an_ancestor_changes_nothing(merged, tmp_path):
    learner = small(classes="ground,spare")
    learner.learn(SCAN, np.where(TRUTH == 0, 0, OTHER))
    ancestor = Learner.load(saved(clicked(learner, box=BOX), tmp_path / "ancestor"))
    clicked(learner, post=POST, ground=GROUND, slip=BOX).forget("slip")
    learner.learn(SCAN, np.where(TRUTH == 1, 2, OTHER))
    for models in (learner, learner), (learner, ancestor), (ancestor, learner, ancestor):
        assert_same(merged(*models), learner)
    assert run(saved(learner, tmp_path / "a"), tmp_path / "ancestor", output=tmp_path / "b") == 0
    one, other = (checkpoint.read(tmp_path / name) for name in "ab")
    assert sorted(one.pop("journal")) == sorted(other.pop("journal"))
    np.testing.assert_equal(one, other)


def test_two_halves_predict_as_one_learner_even_if_scans_wait(merged):
    whole, halves = small(), (small(batch_size=3), small(batch_size=3))
    for seed in range(4):
        whole.learn(*yard(seed))
        halves[seed % 2].learn(*yard(seed))
    assert not halves[0].learned
    assert_same(merged(*halves), whole, yard(9)[0])


def test_classes_match_by_name_whatever_the_seed_size_and_channels(merged, capsys, caplog):
    first = clicked(Café=GROUND, box=BOX)
    other = small(seed=5, features=128)
    for position, name in (POST, "post"), (GROUND, "CAFE\u0301"):
        other.teach(Scan(SCAN.xyz), position, name)
    result = merged(first, other)
    assert result.classes[:2] == first.classes and result.settings == first.settings
    assert names(result) == ["Café", "box", "post"]
    assert len({info.color for info in result.classes}) == 3
    assert [*map(tuple, result.clicks)][2:] == [(3, "post", POST), (4, "Café", GROUND)]
    assert np.mean(result.predict(SCAN).labels == TRUTH) > 0.85
    output = capsys.readouterr().out
    assert "2   post  yes" in output and "0 -> 2  post" in output and "1 -> 0  Café" in output
    assert not caplog.text


def test_merged_clicks_are_undone_and_forgotten_exactly(merged):
    first = clicked(ground=GROUND, box=BOX)
    first.undo(1)
    result = merged(first, clicked(post=POST, box=(2.5, 2.5, -0.5)))
    assert [(click.number, click.name) for click in result.clicks][1:] == [(3, "post"), (4, "box")]
    assert names(result) == ["", "box", "post"]
    assert (result.undo(3).position, result.undo().name) == (POST, "box")
    assert_same(result, first)
    result = merged(first, clicked(post=POST))
    result.forget("post")
    assert (names(result), result.clicks) == (["", "box", ""], first.clicks)


def test_a_class_that_any_model_declared_or_labelled_outlives_its_clicks(merged):
    other = small(classes="spare,post,box,planned")
    other.learn(SCAN, np.where(TRUTH == 1, 2, OTHER))
    other.start_task(["planned"])
    result = merged(clicked(box=BOX, post=POST), other)
    result.undo(), result.undo()
    assert (names(result), result.learned) == (["box", "post", "spare", "planned"], (0, 3))


def test_a_numbered_class_keeps_its_id_where_that_is_free(merged, caplog):
    labelled = small()
    labelled.learn(SCAN, np.array([0, 1, 4])[TRUTH])
    result = merged(clicked(box=BOX), clicked(post=POST), labelled)
    assert names(result) == ["box", "class 1", "", "", "class 4", "post", "class 0"]
    assert not caplog.text


def test_a_data_sets_classes_keep_their_colours(merged):
    street = small(dataset="street", backbone="pretrained")
    assert merged(clicked(box=BOX), street).classes[1:] == street.classes


def test_another_models_own_class_of_a_forgotten_name_gets_a_new_id(merged):
    first = clicked(box=BOX, post=POST)
    first.forget("box")
    result = merged(first, clicked(box=BOX))
    assert (names(result), len(result.clicks)) == (["", "post", "box"], 2)
    with pytest.raises(InputError, match="was forgotten"):
        result.start_task([0])


def test_only_likely_misspellings_get_a_warning(merged, caplog):
    merged(
        small(classes="sidewalk,truck,fence,bay 1"), small(classes="side_walk,trunk,truck,bay 2")
    )
    assert len(caplog.messages) == 1 and "'sidewalk' and 'side_walk'" in caplog.text


def test_names_stay_text(merged, capsys, caplog):
    merged(clicked(**{"[red]a\x1b[2Jb": BOX}), clicked(**{"[red]a\x1b[2J\nb": POST}))
    for text in capsys.readouterr().out, caplog.text:
        assert r"[red]a\x1b[2J\nb" in text and "\x1b" not in text


def test_a_nodes_open_model_and_a_plugins_data_set_are_only_read(tmp_path):
    opener, learner = opened(path := tmp_path / "model")
    store = opener.store
    store.save(clicked(learner, box=BOX).state())
    mark = with_plugin(other := saved(small(), tmp_path / "other"), "dataset")
    assert run(other, path, output=tmp_path / "new" / "merged") == 0
    assert not store.was_replaced() and not mark.exists()
    store.close()


@pytest.mark.parametrize(
    ("models", "output", "reason"),
    [
        ("good mas", "new/out", "mas: it is a network"),
        ("lwf good", "new/out", "lwf: it is a network"),
        ("good analytic", "new/out", "analytic: it is a version 1 model, which kept no samples"),
        ("good fine", "new/out", "fine: its voxel_size is 0.1, and that of good is 0.2"),
        ("good", "new/out", "good alone"),
        ("good notes", "new/out", "notes is truncated, damaged or no checkpoint"),
        ("good scores", "new/out", "scores holds no learner"),
        ("good absent", "new/out", "absent is not a file"),
        ("good good", "good", "good exists"),
        ("good good", "link", "link exists"),
        ("good good", "new/", "new/ names a folder"),
        ("good good", "notes/out", "cannot write in notes"),
        pytest.param("good good", "x" * 300, "cannot write", id="long name"),
    ],
)
def test_a_refusal_writes_nothing(models, output, reason, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in {"mas", "lwf", "analytic"} & set(models.split()):
        path = released(f"0.1.0/{name}", tmp_path)
        if name == "lwf":
            with_plugin(path, "strategy")
    small().save("good"), small(voxel_size=0.1).save("fine")
    (tmp_path / "notes").write_text("a shopping list")
    (tmp_path / "link").symlink_to("nowhere")
    checkpoint.write(tmp_path / "scores", {"clouds": 3})
    before = {path: path.lstat().st_mtime_ns for path in tmp_path.iterdir()}
    assert run(*models.split(), output=output) == 2
    out, error = capsys.readouterr()
    assert not out and reason in error and error.count("\n") == 1
    assert before == {path: path.lstat().st_mtime_ns for path in tmp_path.iterdir()}


def test_the_limits_of_clicks_and_classes_are_kept(tmp_path, monkeypatch, capsys):
    models = [saved(clicked(box=at), tmp_path / f"at{n}") for n, at in enumerate((BOX, POST))]
    monkeypatch.setattr("ocl3dss_ros.methods.analytic.memory.MAX_CLICKS", 1)
    assert run(*models, output=tmp_path / "out") == 2
    assert "box would have 2 clicks, and a class takes 1" in capsys.readouterr().err
    full = saved(small(classes=[f"c{n}" for n in range(4096)]), tmp_path / "full")
    assert run(full, models[0], output=tmp_path / "out") == 2
    assert (
        "all 4096 class ids are in use" in capsys.readouterr().err
        and not (tmp_path / "out").exists()
    )


def test_a_class_that_the_second_model_forgot_is_not_listed_again(tmp_path):
    second = small()
    second.learn(SCAN, TRUTH)
    second.forget("class 1")
    paths = [saved(small(), tmp_path / "first"), saved(second, tmp_path / "second")]
    table = merge_models(paths, tmp_path / "merged").model.table
    assert [entry.name for entry in table.entries if entry.is_listed] == ["class 0", "class 2"]
