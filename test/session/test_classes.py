"""The rules for a class's name, place, free mark and cost, as a session keeps them."""

import pytest
from live_parts import CLOUD, running, teach
from model_files import saved, small
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import InputError
from ocl3dss_ros.learner.snapshot import Snapshot


def change(session, **settings):
    session.change_settings(settings).result(60)


def rows(session):
    """The listed names. One that is not taught yet is in brackets."""
    entries = [entry for entry in session.snapshot().table.entries if entry.is_listed]
    return [entry.name if entry.is_learned else f"({entry.name})" for entry in entries]


def marks(session):
    values = session.run_time_settings()
    return values["free_classes"], values["class_costs"]


def test_settings_write_into_the_table_and_a_restart_keeps_them(path):
    with running(path, free_classes="lawn", class_costs="mud=80", teach_class="post") as session:
        teach(session, box=BOX, mud=GROUND)
        assert rows(session) == ["(lawn)", "mud", "(post)", "box"]
        assert marks(session) == ("lawn", "mud=80")
        change(session, teach_class="lawn")
        change(session, free_classes="BOX")
        assert marks(session) == ("box", "mud=80")
        session.save().result(60)
    with running(path) as session:
        assert rows(session) == ["(lawn)", "mud", "(post)", "box"]
        assert marks(session) == ("box", "mud=80")


def test_a_forgotten_class_loses_its_row_and_its_marks_and_is_made_anew_without_them(path):
    with running(path, free_classes="ground", class_costs="ground=5") as session:
        teach(session, box=BOX, ground=GROUND)
        assert session.forget("GROUND").result(60) == "forgot ground"
        assert (rows(session), marks(session)) == (["box"], ("", ""))
        session.click(GROUND).result(60)  # teach_class still names it.
        assert (rows(session), marks(session)) == (["box", "ground"], ("", ""))
        assert session.pipeline.run(CLOUD).obstacle.all()


def test_a_forgotten_class_that_clicks_did_not_make_keeps_its_id_and_is_listed_again(path):
    with running(path, classes="ground,box,post", free_classes="ground") as session:
        classes = session.learner.classes
        teach(session, ground=GROUND, box=BOX)
        for name in ("ground", "box", "post"):
            session.forget(name).result(60)
        assert (rows(session), marks(session)) == ([], ("", ""))
        assert session.learner.classes == classes
        change(session, teach_class="post")
        session.learner.learn(SCAN[TRUTH == 0], TRUTH[TRUTH == 0])
        assert (rows(session), marks(session)) == (["ground", "(post)"], ("", ""))


def test_removing_an_untaught_name_can_be_undone(path):
    with running(path, free_classes="lawn", class_costs="lawn=5", teach_class="post") as session:
        assert (
            session.forget("lawn").result(60) == "removed the name lawn, which nothing had taught"
        )
        assert (rows(session), marks(session)) == (["(post)"], ("", ""))
        assert session.undo().result(60) == "undid removing lawn"
        assert (rows(session), marks(session)) == (["(lawn)", "(post)"], ("lawn", "lawn=5"))


def test_a_stale_request_changes_nothing(path):
    with running(path) as session:
        teach(session, house=BOX)
        session.rename("house", "shed").result(60)
        for answer in (
            session.forget("house"),
            session.set_free("house", True),
            session.rename("house", "hut"),
            session.recolor("house", (1, 2, 3)),
        ):
            with pytest.raises(InputError, match="unknown class 'house'"):
                answer.result(60)
        with pytest.raises(InputError, match="has been taught meanwhile"):
            session.forget("shed", only_untaught=True).result(60)
        assert (rows(session), marks(session)) == (["shed"], ("", ""))


@pytest.mark.parametrize("mark", [{}, {"free_classes": "box"}, {"class_costs": "box=9"}], ids=str)
def test_a_row_goes_with_its_only_click_unless_it_has_a_mark(path, mark):
    with running(path) as session:
        teach(session, ground=GROUND, box=BOX, post=POST)
        change(session, **mark)
        before = session.learner.classes, marks(session)
        session.delete_click(2).result(60)
        assert rows(session) == (["ground", "(box)", "post"] if mark else ["ground", "post"])
        assert marks(session) == before[1]
        session.undo().result(60)
        assert rows(session) == ["ground", "box", "post"]
        assert (session.learner.classes, marks(session)) == before


def test_a_renamed_class_keeps_its_marks_and_its_own_cost_wins(path):
    given = {"free_classes": "road,Grass", "class_costs": "grass=60,Lawn=20,road=0"}
    with running(path, **given) as session:
        teach(session, grass=GROUND)
        session.rename("grass", "lawn").result(60)
        assert (rows(session), session.teach_class) == (["(road)", "lawn"], "lawn")
        assert marks(session) == ("road,lawn", "road=0,lawn=60")


def test_a_class_is_not_left_free_by_a_rename_that_was_taken_back(path):
    with running(path, free_classes="road,floor", class_costs="floor=0") as session:
        teach(session, wall=BOX)
        before = session.snapshot().table
        for old, new in (("wall", "Floor"), ("Floor", "Floor"), ("Floor", "ground")):
            session.rename(old, new).result(60)
        assert rows(session) == ["(road)", "ground"]
        assert marks(session) == ("road,ground", "ground=0")
        for _ in range(3):
            session.undo().result(60)
        assert session.snapshot().table == before


def test_a_class_is_freed_while_its_labels_wait_for_a_full_batch(path):
    with running(path, batch_size=3) as session:
        teach(session, ground=GROUND)
        session.learner.learn(SCAN[TRUTH == 0], TRUTH[TRUTH == 0])
        session.set_free("ground", True).result(60)
        assert marks(session) == ("ground", "")


def test_a_reset_drops_names_and_marks_but_for_what_the_start_has_learned(path, tmp_path):
    start = small(features=256)
    start.teach(SCAN, GROUND, "ground")
    given = {"free_classes": "ground,box,lawn", "class_costs": "ground=5,box=6"}
    with running(path, start_from=saved(start, tmp_path / "start"), **given) as session:
        teach(session, box=BOX)
        session.reset().result(60)
        assert (rows(session), marks(session)) == (["ground"], ("ground", "ground=5"))


def test_a_reset_frees_none_of_the_classes_that_the_settings_name(path):
    with running(path, classes="ground", free_classes="ground") as session:
        teach(session, ground=GROUND)
        session.reset().result(60)
        assert (rows(session), marks(session)) == (["(ground)"], ("", ""))


def test_the_street_model_keeps_waiting_names_and_their_marks(path):
    with running(path, free_classes="road,lawn", class_costs="lawn=5") as session:
        assert session.add_starter("street").result(60) == "started from street"
        assert {"road", "(lawn)"} <= {*rows(session)} and len(rows(session)) == 13
        assert marks(session) == ("road,lawn", "lawn=5")


def test_a_word_goes_with_its_empty_class_and_an_undo_brings_both_back(path):
    with running(path, words="raod,lawn=grass") as session:
        before = session.vocabulary
        session.forget("raod").result(60)
        assert (rows(session), str(session.vocabulary)) == (["(lawn)"], "lawn=grass")
        session.undo().result(60)
        assert (rows(session), session.vocabulary) == (["(raod)", "(lawn)"], before)


def test_a_word_stays_where_its_place_is_a_pixel_value_and_no_name_replaces_one(path):
    with running(path, words="road,lawn", label_image="labels", teach_class="post") as session:
        with pytest.raises(InputError, match="a value in label_image"):
            session.forget("road").result(60)
        with pytest.raises(InputError, match="one of the words already"):
            session.rename("post", "lawn").result(60)
        assert rows(session) == ["(road)", "(lawn)", "(post)"]


@pytest.mark.parametrize("stage", ["preprocess", "predict"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda session: session.forget("ground"),
        lambda session: session.delete_click(),
        lambda session: session.set_free("ground", False),
        lambda session: session.rename("box", "crate"),
        lambda session: session.reset(),
    ],
    ids=["forget", "undo", "set_free", "rename", "reset"],
)
def test_an_edit_cannot_fall_inside_one_prediction(path, monkeypatch, stage, edit):
    def outcome():
        result = session.pipeline.run(CLOUD, is_next=False)
        arrays = result.reason, *result.fields.values()
        return (
            [each.tobytes() for each in arrays],
            result.segmented.table,
            result.segmented.revision,
        )

    def edited_after(*arguments):
        answer = original(*arguments)
        monkeypatch.undo()
        edit(session).result(60)
        return answer

    with running(path, free_classes="ground", features=32) as session:
        teach(session, ground=GROUND, box=BOX)
        before = outcome()
        owner = session.pipeline.mounting if stage == "preprocess" else Snapshot
        original = getattr(owner, stage)
        monkeypatch.setattr(owner, stage, edited_after)
        assert outcome() == before
        assert outcome() != before


def test_a_name_that_only_a_setting_brought_keeps_its_place_with_it_and_goes_without_it(path):
    with running(path, free_classes="raod,lawn", class_costs="mud=80") as session:
        teach(session, box=BOX)
        session.save().result(60)
    with running(path, free_classes="lawn,road", class_costs="mud=80") as session:
        assert rows(session) == ["(lawn)", "(mud)", "box", "(road)"]


def test_no_edit_takes_its_id_from_a_class_that_labels_made(path):
    with running(path) as session:
        session.learner.learn(SCAN, TRUTH)
        teach(session, bench=BOX)
        for _ in range(2):
            change(session, teach_class="class 1")
            session.forget("class 1").result(60)
        with pytest.raises(InputError, match="keeps the id 1 for labels"):
            session.rename("bench", "class 1").result(60)
        session.learner.learn(SCAN, TRUTH)
        assert rows(session) == ["class 0", "class 1", "class 2", "bench"]


def test_undoing_a_renaming_frees_no_class_that_was_unticked_since(path):
    with running(path, free_classes="ground") as session:
        teach(session, ground=GROUND)
        change(session, teach_class="floor")
        session.rename("ground", "floor").result(60)
        session.set_free("floor", False).result(60)
        session.undo().result(60)
        assert (rows(session), marks(session)) == (["ground", "(floor)"], ("", ""))


def test_a_waiting_name_waits_again_when_a_click_is_taken_back_from_it(path):
    with running(path, teach_class="floor") as session:
        teach(session, ground=GROUND)
        session.relabel(1, "floor").result(60)
        assert rows(session) == ["floor"]
        session.undo().result(60)
        assert rows(session) == ["(floor)", "ground"]
