"""A click on an object."""

import numpy as np
import pytest
from traffic import crossing, driven, object_of, on_mover, sweeps, untaught

from ocl3dss_ros import Learner, Pipeline, Scan
from ocl3dss_ros.methods.analytic.sampling import Sampler
from tools import simulator as sim

DRIVE = crossing(10)


@pytest.fixture
def views(monkeypatch):
    """The numbers of labelled points in the views that clicks on objects have taught."""
    counts = []
    of_selection = Sampler.of_selection

    def noting(sampler, examples):
        counts.extend(int((example.labels == example.classes[0]).sum()) for example in examples)
        return of_selection(sampler, examples)

    monkeypatch.setattr(Sampler, "of_selection", noting)
    return counts


def clicked(**settings):
    """A pipeline that was taught the road, the car, and then the person in the sixth scan."""
    pipeline = Pipeline(untaught(**settings), objects=True)
    results = driven(DRIVE[:6], pipeline)
    sweep = DRIVE[5]
    pipeline.teach(results[-1], sweep.xyz[sweep.on_ground][-300], "road")
    pipeline.teach(results[-1], sweep.xyz[~sweep.on_ground & ~sweep.moving][50], "car")
    pipeline.teach(results[-1], on_mover(sweep), "walker")
    return pipeline, results


def test_it_teaches_the_whole_object_from_several_views_as_one_click(views, tmp_path):
    pipeline, results = clicked()
    sizes = [object_of(results[n], DRIVE[n].moving).points for n in (5, 0, 2, 4)]
    assert views[-4:] == sizes and len(pipeline.learner.clicks) == 3
    pipeline.learner.save(tmp_path / "model")
    labels = Learner.load(tmp_path / "model").predict(DRIVE[-1].scan).labels
    assert (labels[DRIVE[-1].moving] == 2).mean() > 0.8


def test_the_track_has_the_class_of_its_last_click_that_stands():
    pipeline, results = clicked()
    learner = pipeline.learner

    def after(number):
        (result,) = driven([DRIVE[number]], pipeline)
        person = object_of(result, DRIVE[number].moving)
        assert set(result.labels[result.instance == person.id]) == {person.label}
        return person.name, person.confidence

    assert after(6) == ("walker", 1)
    pipeline.teach(results[2], on_mover(DRIVE[2]), "road")
    assert after(7) == ("road", 1)
    learner.relabel(4, "car")
    assert after(8) == ("car", 1)
    learner.undo()
    assert after(9) == ("walker", 1)
    learner.undo()
    assert (
        object_of(pipeline.run(results[-1].cloud, is_next=False), DRIVE[5].moving).name != "walker"
    )


def test_the_views_are_safe_from_a_caller_who_reuses_its_array():
    pipeline = Pipeline(untaught(), objects=True)
    buffer = np.zeros((20_000, 3), np.float32)
    for sweep in DRIVE[:4]:
        buffer[:] = 0
        buffer[: len(sweep.xyz)] = sweep.xyz
        result = pipeline.process(Scan(buffer), sweep.pose, sweep.stamp)
    _, (scan, points), _ = result.found.views_of(int(result.instance[result.moving][0]))
    np.testing.assert_array_equal(scan.xyz[points], DRIVE[0].xyz[points])


def test_a_click_on_something_large_teaches_its_surface(views):
    (sweep,) = sweeps(sim.wall((4, -4), (4, 5)), count=1)
    pipeline = Pipeline(untaught(), objects=True)
    (result,) = driven([sweep], pipeline)
    assert object_of(result, ~sweep.on_ground).size[0] > 8
    pipeline.teach(result, (3.9, 0, -0.5), "wall")
    assert not views and len(pipeline.learner.clicks) == 1


def test_another_model_does_not_inherit_the_clicked_tracks():
    pipeline, _ = clicked()
    other = untaught()
    sweep = DRIVE[6]
    other.teach(sweep.scan, on_mover(sweep), "person")
    for name in ("road", "lane"):  # The third click was the walker's.
        other.teach(sweep.scan, sweep.xyz[sweep.on_ground][-300], name)
    pipeline.use(other)
    (result,) = driven([DRIVE[6]], pipeline)
    assert object_of(result, DRIVE[6].moving).name == "person"


def test_a_network_learns_the_clicked_view_and_takes_it_back():
    pytest.importorskip("torch")
    pipeline = Pipeline(untaught(strategy="ft", features=None), objects=True)
    results = driven(DRIVE[:3], pipeline)
    pipeline.teach(results[-1], on_mover(DRIVE[2]), "walker")
    (result,) = driven([DRIVE[3]], pipeline)
    assert object_of(result, DRIVE[3].moving).name == "walker"
    pipeline.learner.undo()
    assert not pipeline.learner.learned
