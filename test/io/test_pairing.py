from types import SimpleNamespace

import pytest

from ocl3dss_ros.io.labels import Pair, Pairing


def stamped(second, data=b"a", frame="", fields=()):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=second, nanosec=0), frame_id=frame)
    return SimpleNamespace(
        header=header, data=data, fields=[SimpleNamespace(name=n) for n in fields]
    )


def outcomes(*events, wait=10):
    """Of labels (None) and clouds (their points), as (time, stamp, points)."""
    pairing, pairs = Pairing(wait), []
    for now, second, data in events:
        pairs += pairing.settled(now)
        add = pairing.add_labels if data is None else pairing.add_cloud
        pairs += add(stamped(second, data or b""), now)
    pairs += pairing.settled(1000)
    return [
        "refused" if unclear else clouds[0].data if clouds else None for _, clouds, unclear in pairs
    ]


def test_it_goes_by_arrival_when_stamps_jump_back():
    clouds = [(0, 200, b"old"), (1, 100, b"a"), (2, 5, b"b"), (3, 100, b"a")]
    assert outcomes(*clouds, (3, 100, None), (3, 200, None), wait=2) == [b"a", None]


@pytest.mark.parametrize("lead", [0.03, 0.35])
def test_labels_that_overtake_their_cloud_after_a_restart_meet_no_old_one(lead):
    old = [(second / 10, second, b"old") for second in range(1, 8)]
    new = [(1 + second / 10, second, b"new") for second in range(1, 7)]
    labels = [(now - lead, second, None) for now, second, _ in new]
    assert outcomes(*sorted(old + new + labels, key=lambda event: event[0])) == ["refused"] * 6


@pytest.mark.parametrize("stamp", [0, 7])
@pytest.mark.parametrize(
    "events",
    [
        [(0, b"a"), (0.1, b"b"), (0.2, None)],
        [(0, b"a"), (0.1, None), (0.2, b"b")],
        [(0, None), (0.1, b"a"), (0.2, b"b")],
        [(0, b"a"), (60, b"b"), (61, None)],
        [(0, b"a"), (1, b"b"), (60, b"b"), (120, b"b"), (121, None)],
    ],
    ids=["after both", "between them", "before both", "a slow sensor", "long after"],
)
def test_a_stamp_that_different_clouds_have_pairs_with_none(events, stamp):
    assert outcomes(*((now, stamp, data) for now, data in events)) == ["refused"]


@pytest.mark.parametrize("stamp", [0, 7])
def test_the_same_cloud_may_come_again(stamp):
    assert outcomes((0, stamp, b"a"), (1, stamp, b"a"), (2, stamp, None)) == [b"a"]


def test_labels_wait_no_longer_than_for_the_next_stamp():
    pairing, cloud, labels = Pairing(10), stamped(1), stamped(1)
    assert pairing.add_cloud(cloud, 0) == pairing.add_labels(labels, 0) == []
    assert pairing.add_cloud(stamped(2), 0.1) == [Pair(labels, (cloud,))]


@pytest.mark.parametrize(
    ("frame", "fields", "second", "found"),
    [
        ("rear", "", 1, [b"rear"]),
        ("/front", "", 1, [b"front"]),
        ("map", "xyz", 1, [b"front", b"rear"]),
        ("", "", 1, "refused"),
        ("rear", "", 2, []),  # Its cloud was lost, and the other lidar's is no stand-in.
    ],
)
def test_lidars_that_share_their_stamps_are_told_apart_by_frame(frame, fields, second, found):
    pairing = Pairing(10)
    for stamp, lidar in [(1, "front"), (1, "rear"), (2, "front")]:
        pairing.add_cloud(stamped(stamp, lidar.encode(), lidar), 0)
    pairing.add_labels(stamped(second, frame=frame, fields=fields), 0)
    [(_, clouds, is_ambiguous)] = pairing.settled(1000)
    assert ("refused" if is_ambiguous else [cloud.data for cloud in clouds]) == found


def test_it_keeps_a_bounded_amount():
    clouds = [(0, second, range(150 << 20)) for second in range(5)]
    found = outcomes(*clouds, *((0, second, None) for second in range(5)))
    assert (len(found), found.count(None)) == (5, 3)
