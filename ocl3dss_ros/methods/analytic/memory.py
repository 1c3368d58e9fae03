"""All that the learner remembers: for each class, samples from each way of teaching it."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...core.seeds import new_uid
from ...errors import InputError
from ..method import CAMERA, LABELS, State
from .samples import MAX_SAMPLES, ClassSamples, Samples, Taught, union

MAX_CLICKS = MAX_SAMPLES[0]  # Of a class. With more, some would have no sample in a solve.
MAX_DEPTH = 3  # Older starts are joined, so that a chain of them stays bounded.
MAX_ROBOTS = 16  # Whose scans of a class are kept apart. Any further ones share a source.
MAX_NAMES = 4  # A robot's newest named sources of a class keep whole samples. Older ones share.

SourceKind: TypeAlias = Literal["scans", "clicks", "camera"]


class Source(NamedTuple):
    """What can be taken back on its own: a click, or one robot's scans or images of a class."""

    class_id: int
    kind: SourceKind
    samples: ClassSamples
    robot: str = ""
    depth: int = 0  # 0 for the model's own, 1 for its start's, 2 for the start of that.
    click_count: int = 0
    name: str = ""  # What `learn` was told of these scans. Empty for plain labels.

    @property
    def label(self) -> str:
        """The name by which it is taken back. Empty for a click, and for a start's."""
        if self.depth or self.kind == "clicks":
            return ""
        return self.name or (CAMERA if self.kind == "camera" else LABELS)

    @property
    def is_own_camera(self) -> bool:
        return self.kind == "camera" and not self.depth


class Memory:
    """The samples. Sources never mix here, so each can be dropped or merged exactly."""

    def __init__(
        self, clicks: Iterable[Source] = (), sources: Mapping[str, Source] | None = None
    ) -> None:
        self.clicks = list(clicks)  # Its own, oldest first.
        self.sources = dict(sources or {})  # All others, by their identities.
        self._taught: dict[int, Taught] = {}  # Of the classes that have not changed since.

    @property
    def nbytes(self) -> int:
        kept = [source.samples for source in (*self.clicks, *self.sources.values())]
        joined = [samples for taught in self._taught.values() for samples in taught.sources]
        return sum({id(samples): samples.nbytes for samples in kept + joined}.values())

    def add_scan(self, scan: Source) -> None:
        """Join one scan's samples of a class to its source."""
        alike = {uid: each for uid, each in self.sources.items() if _is_alike(each, scan)}
        robots = {each.robot for each in alike.values()}
        if scan.robot not in robots and len(robots) >= MAX_ROBOTS:
            scan = scan._replace(robot="")
        of_robot = {each.name: uid for uid, each in alike.items() if each.robot == scan.robot}
        uid = of_robot.get(scan.name) or new_uid()
        if known := self.sources.pop(uid, None):  # It becomes the newest.
            scan = scan._replace(samples=ClassSamples.lowest([known.samples, scan.samples]))
        self.add_sources({uid: scan})
        named = [other for name, other in of_robot.items() if name and other != uid]
        if scan.name and len(named) > MAX_NAMES:
            self._share_samples(named[: 1 - MAX_NAMES])

    def labelled(self, label: str) -> dict[str, Source]:
        """The sources that are taken back by that name."""
        return {uid: source for uid, source in self.sources.items() if source.label == label}

    def add_sources(self, sources: Mapping[str, Source]) -> None:
        self.sources |= sources
        for source in sources.values():
            self._taught.pop(source.class_id, None)

    def drop_sources(self, uids: Iterable[str]) -> None:
        for uid in [*uids]:
            self._taught.pop(self.sources.pop(uid).class_id, None)

    def add_click(self, class_id: int, samples: ClassSamples, index: int | None = None) -> None:
        if sum(click.class_id == class_id for click in self.clicks) >= MAX_CLICKS:
            raise InputError(
                f"class id {class_id} has the most that a class takes, {MAX_CLICKS:,} clicks: "
                "delete some, or teach it by labels"
            )
        index = len(self.clicks) if index is None else index
        self.clicks.insert(index, Source(class_id, "clicks", samples, click_count=1))
        self._taught.pop(class_id, None)

    def drop_click(self, index: int) -> None:
        self._taught.pop(self.clicks.pop(index).class_id, None)

    def drop_class(self, class_id: int) -> None:
        self.clicks = [click for click in self.clicks if click.class_id != class_id]
        self.drop_sources(uid for uid, each in self.sources.items() if each.class_id == class_id)
        self._taught.pop(class_id, None)

    def taught(self) -> dict[int, Taught]:
        """What taught each class, by rising id. One that has not changed keeps the same object."""
        of_class: dict[int, list[Source]] = {}
        for source in (*self.clicks, *self.sources.values()):
            of_class.setdefault(source.class_id, []).append(source)
        for class_id in of_class.keys() - self._taught.keys():
            self._taught[class_id] = _taught_by(of_class[class_id], depth=0)
        return dict(sorted(self._taught.items()))

    def state(self) -> State:
        """The clicks' samples are joined, because thousands of short arrays are slow to write."""
        state: State = {
            "sources": [
                {"uid": uid, **source._asdict(), "samples": source.samples.state()}
                for uid, source in self.sources.items()
                if source.kind != "clicks"
            ]
        }
        of_starts = [(uid, each) for uid, each in self.sources.items() if each.kind == "clicks"]
        clicks = [(None, click) for click in self.clicks] + of_starts
        state["clicks"] = [
            {"uid": uid, **click._asdict(), "samples": [part.size for part in click.samples]}
            for uid, click in clicks
        ]
        if clicks:
            parts = zip(*(click.samples for _, click in clicks), strict=True)
            state["of_clicks"] = ClassSamples(*map(Samples.joined, parts)).state()
        return state

    @classmethod
    def restored(cls, state: State) -> "Memory":
        memory = cls()
        for saved in state["sources"]:
            memory._restore(saved, ClassSamples.restored(saved["samples"]))
        if not state["clicks"]:
            return memory
        of_all_clicks = ClassSamples.restored(state["of_clicks"])
        starts = np.zeros(2, int)
        for saved in state["clicks"]:
            ends = starts + saved["samples"]
            memory._restore(saved, ClassSamples(*map(Samples.part, of_all_clicks, starts, ends)))
            starts = ends
        return memory

    def _share_samples(self, uids: list[str]) -> None:
        """Keep only what a solve could take of these sources together."""
        shared = ClassSamples.lowest([self.sources[uid].samples for uid in uids])
        for uid in uids:
            source = self.sources[uid]
            samples = ClassSamples(*map(Samples.ranked_within, source.samples, shared))
            self.add_sources({uid: source._replace(samples=samples)})

    def _restore(self, saved: State, samples: ClassSamples) -> None:
        fields = {**saved, "samples": samples}
        if uid := fields.pop("uid"):
            self.sources[uid] = Source(**fields)
        else:
            self.clicks.append(Source(**fields))


def _is_alike(first: Source, second: Source) -> bool:
    is_of_one_kind = first.kind == second.kind and first.depth == second.depth
    return is_of_one_kind and first.class_id == second.class_id


def _taught_by(sources: list[Source], depth: int) -> Taught:
    """One class's sources, joined by their kinds, from that depth on."""
    own = [source for source in sources if source.depth == depth]
    older = [source for source in sources if source.depth > depth]

    def joined(kind: SourceKind) -> ClassSamples | None:
        return union(*(source.samples for source in own if source.kind == kind))

    return Taught(
        joined("scans"),
        joined("clicks"),
        sum(source.click_count for source in own),
        joined("camera"),
        _taught_by(older, depth + 1) if older else None,
        [source.samples.positives for source in sources if source.click_count == 1],
    )
