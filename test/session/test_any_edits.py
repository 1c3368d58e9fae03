"""Whatever a person does to the classes, in whatever order, the table stays sound."""

from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import example, given, settings
from hypothesis import strategies as st
from live_parts import click, message, running
from teaching_scene import SCAN

from ocl3dss_ros import InputError
from ocl3dss_ros.core.classes import name_key
from ocl3dss_ros.io.pointcloud2 import decode, scan_fields

CLOUD = decode(message(scan_fields(SCAN[::40])))
NAMES = st.sampled_from(["a", "A", "b", "c"])
NUMBERS = st.integers(0, 3)
OUTPUT_FORMATS = {
    "choose": [NAMES],
    "click": [NAMES],
    "undo": [],
    "redo": [],
    "delete": [NUMBERS],
    "relabel": [NUMBERS, NAMES],
    "rename": [NAMES, NAMES],
    "recolor": [NAMES, NUMBERS],
    "set_free": [NAMES, st.booleans()],
    "forget": [NAMES],
    "words": [st.sampled_from(["", "a", "b,c"])],
    "reset": [],
    "restart": [],
}
OFTEN = ["choose", "click", "click", "undo", "undo", "redo", "delete", "relabel", "rename"]
EDITS = st.sampled_from([*OFTEN, *OFTEN, *OUTPUT_FORMATS]).flatmap(
    lambda kind: st.tuples(st.just(kind), *OUTPUT_FORMATS[kind])
)


class Person:
    """Each edit is a method. Only an undo or a redo that is on offer may never be refused."""

    def __init__(self, stack, classes):
        self._path = Path(stack.enter_context(TemporaryDirectory()), "model")
        self._stack = stack.enter_context(ExitStack())
        self._classes = classes
        self._start()

    def choose(self, name):
        self.session.change_settings({"teach_class": name}).result()

    def click(self, name):
        click(self.session, name, CLOUD.scan.xyz[len(self.session.learner.clicks)]).result()

    def undo(self):
        if self.session.state()["next_undo"]:
            self.session.undo().result()

    def redo(self):
        if self.session.state()["next_redo"]:
            self.session.redo().result()

    def delete(self, place):
        for record in self.session.learner.clicks[place : place + 1]:
            self.session.delete_click(record.number).result()

    def relabel(self, place, name):
        for record in self.session.learner.clicks[place : place + 1]:
            self.session.relabel(record.number, name).result()

    def rename(self, name, new_name):
        with suppress(InputError):
            self.session.rename(name, new_name).result()

    def recolor(self, name, red):
        with suppress(InputError):
            self.session.recolor(name, (red, 0, 0)).result()

    def set_free(self, name, is_free):
        with suppress(InputError):
            self.session.set_free(name, is_free).result()

    def forget(self, name):
        with suppress(InputError):
            self.session.forget(name).result()

    def words(self, words):
        self.session.change_settings({"words": words}).result()

    def reset(self):
        self.session.reset().result()

    def restart(self):
        before = self._what_is_saved()
        self.session.save().result()
        self._stack.close()
        self._start()
        assert self._what_is_saved() == before

    def _what_is_saved(self):
        table = self.session.snapshot().table
        return table.entries, table.forgotten, table.retired, self.session.learner.clicks

    def _start(self):
        session = running(self._path, features=16, backbone="geometric", classes=self._classes)
        self.session = self._stack.enter_context(session)
        self.session.recent.add(CLOUD)


def assert_sound(session):
    model = session.snapshot()
    entries = model.table.entries
    names = [name_key(entry.name) for entry in entries]
    ids = [entry.id for entry in entries if entry.id is not None]
    assert len(set(names)) == len(names) and len(set(ids)) == len(ids)
    assert not model.table.forgotten & set(ids)
    assert all((entry.id is None) == (entry.color is None) for entry in entries)
    assert not [entry for entry in entries if entry.is_marked and not entry.is_listed]
    clicked = {click.class_id for click in model.clicks}
    assert clicked == set(model.table.learned)
    assert all(model.table.of_id[number].is_listed for number in clicked)
    assert set(session.vocabulary.ids) <= set(ids)


@settings(max_examples=20)
@example([("choose", "a"), ("rename", "a", "b"), ("click", "b")], "")
@example([("click", "a"), ("delete", 0), ("choose", "a"), ("rename", "a", "b")], "")
@example([("click", "a"), ("delete", 0), ("choose", "a"), ("forget", "a")], "")
@example([("words", "b,c"), ("recolor", "b", 0), ("words", "a")], "")
@example([("click", "a"), ("rename", "a", "b"), ("words", "a")], "")
@given(st.lists(EDITS, min_size=12, max_size=24), st.sampled_from(["", "c"]))
def test_any_edits_keep_the_table_sound_and_can_all_be_undone(edits, classes):
    with ExitStack() as stack:
        person = Person(stack, classes)
        for kind, *values in edits:
            getattr(person, kind)(*values)
            assert_sound(person.session)
        for step, offer in [(person.undo, "next_undo"), (person.redo, "next_redo")]:
            while person.session.state()[offer]:
                step()
                assert_sound(person.session)
            person.session.learner.predict(CLOUD.scan)
