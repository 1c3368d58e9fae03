"""What the page's advice is worth: the suggested clicks, and the warning of an unfamiliar scene."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from ocl3dss_ros import UNLABELLED, Learner
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.learner.advice import UNFAMILIAR, familiarity, suggest

from ..common.driving import live_learner
from ..common.measuring import SEEDS, Seeds, percent, report
from ..common.sample import NAMES, TRAINING, Place, chosen_places, score

CLICKS = 45
MAX_SKIPS = 150
POOR_MIOU = 35
GOOD_MIOU = 50


def _clicked_at_random(place: Place, count: int, seed: int) -> Learner:
    """A live node's learner after so many clicks, on the place's classes in turn."""
    scan, truth = place.first
    rng = keyed_rng(seed, f"clicks on {place.name}")
    learner = live_learner(seed=seed, threads=1)
    for number in islice(cycle(place.classes), count):
        learner.teach(scan, scan.xyz[rng.choice(np.flatnonzero(truth == number))], NAMES[number])
    return learner


def _follow_suggestions(learner: Learner, place: Place) -> Iterator[int]:
    """Answer suggestions until there are CLICKS clicks. After each, yield how many were skipped."""
    scan, truth = place.first
    skips = 0
    avoided = []
    prediction = learner.predict(scan)
    while len(learner.clicks) < CLICKS and skips < MAX_SKIPS:
        point = suggest(learner.snapshot(), scan, prediction, np.reshape(avoided, (-1, 3)))
        avoided.append(scan.xyz[point])
        if truth[point] == UNLABELLED:
            skips += 1
        else:
            learner.teach(scan, scan.xyz[point], NAMES[truth[point]])
            prediction = learner.predict(scan)
        yield skips


def suggestions(folder: Path, sequences: Sequence[str] = TRAINING, seeds: Seeds = SEEDS) -> None:
    """The ground truth answers them. One that is of none of the nine classes is skipped."""
    places, every = chosen_places(folder, sequences)
    taught = [place for place in places if place.later]
    figures: dict[str, Array] = defaultdict(lambda: np.zeros((len(taught), len(seeds))))
    for (row, place), (column, seed) in product(enumerate(taught), enumerate(seeds)):
        suggested = live_learner(seed=seed, threads=1)
        for skips in _follow_suggestions(suggested, place):
            figures["suggested: skips"][row, column] = skips
            if len(suggested.clicks) + skips == CLICKS:
                figures["suggested, if skips count"][row, column] = score(suggested, place.later)
        missed = len(place.classes) - len(suggested.learned)
        figures["suggested: classes never met"][row, column] = missed
        elsewhere = [other.first for other in every if other is not place]
        learners = {"random": _clicked_at_random(place, CLICKS, seed), "suggested": suggested}
        for how, learner in learners.items():
            figures[how][row, column] = score(learner, place.later)
            figures[f"{how}, on other places"][row, column] = score(learner, elsewhere)
    print(f"mIoU of later scans after {CLICKS} clicks, in {', '.join(p.name for p in taught)}")
    for what, table in sorted(figures.items()):
        report(what, table.mean(axis=1))
    gains = figures["suggested"] - figures["random"]
    report("gain over random: suggested", gains.mean(axis=1), "5 or more")
    report("  by seed", gains.mean(axis=0))


def warning(folder: Path, sequences: Sequence[str] = TRAINING, seeds: Seeds = SEEDS) -> None:
    """Each pair has a place of these sequences in it, as the taught or as the scored one."""
    places, every = chosen_places(folder, sequences)
    rows = []
    for taught, seed, clicks_per_class in product(every, seeds, (5, 10)):
        learner = _clicked_at_random(taught, clicks_per_class * len(taught.classes), seed)
        for place in every if taught.sequence in sequences else places:
            if place is not taught or place.later:
                scan, _ = place.last
                prediction = learner.predict(scan)
                familiar = familiarity(learner.snapshot(), scan, prediction)
                known = np.mean(prediction.labels != UNLABELLED)
                rows.append((score(learner, [place.last]), familiar, known, place is taught))
    mious, familiar, known, same = np.transpose(rows)
    is_same = same.astype(bool)
    print(f"Spearman's correlation with the mIoU, over {len(rows)} pairs of a model and a scan")
    for which, pairs in (("all pairs", slice(None)), ("different places", ~is_same)):
        correlation = spearmanr(familiar[pairs], mious[pairs]).statistic
        report(f"familiarity, {which}", correlation, "0.6 or more", digits=2)
        report(f"known share, {which}", spearmanr(known[pairs], mious[pairs]).statistic, digits=2)
    groups = {
        "later scans of the taught place": is_same,
        "other places": ~is_same,
        f"pairs under {POOR_MIOU} mIoU": mious < POOR_MIOU,
        f"pairs from {POOR_MIOU} to {GOOD_MIOU}": (mious >= POOR_MIOU) & (mious < GOOD_MIOU),
        f"pairs from {GOOD_MIOU} up": mious >= GOOD_MIOU,
    }
    is_warned = familiar < UNFAMILIAR
    for what, pairs in groups.items():
        report(f"% warned of {pairs.sum()} {what}", percent(is_warned[pairs]), digits=0)
    report("mIoU with a warning", mious[is_warned].mean())
    report("mIoU without", mious[~is_warned].mean())
