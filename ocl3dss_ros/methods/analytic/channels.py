"""Samples with and without intensity and colour, side by side."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...core.scan import Array
from ...features.extractor import COLOUR, INTENSITY, FeatureRows
from .samples import Samples, Taught


def learned_channels(classes: Iterable[Taught]) -> int:
    """The channels that any of these classes has been seen with."""
    return int(np.bitwise_or.reduce([0, *(bits for each in classes for bits in each.channels)]))


def subsets(channels: int) -> list[int]:
    """Each combination of these channels, from none to all."""
    return [subset for subset in range(channels + 1) if subset & channels == subset]


def descriptor_rows(rows: FeatureRows, channels: int) -> list[int]:
    """The descriptors that a cloud with these channels has."""
    intensity = rows.intensity if channels & INTENSITY else ()
    colour = rows.colour if channels & COLOUR else ()
    return [*intensity, *colour, *rows.geometry, *rows.learned, *rows.kinds]


def impute(samples: Samples, labels: Array, others: Sequence[Samples], rows: FeatureRows) -> None:
    """Fill in a channel, in place, from random samples that have it: of the class, or else any.

    Zeros would mark the class, which a cloud with that channel could then never match.
    """
    pool = Samples.joined([samples, *others])
    for channel, of_channel in ((INTENSITY, rows.intensity), (COLOUR, rows.colour)):
        has_channel = samples.channels & channel != 0
        in_pool = np.flatnonzero(pool.channels & channel)
        columns = slice(of_channel.start, of_channel.stop)
        for class_id in np.unique(labels[~has_channel]) if len(in_pool) else ():
            lacking = np.flatnonzero(~has_channel & (labels == class_id))
            in_class = np.flatnonzero(has_channel & (labels == class_id))
            donors = in_class if len(in_class) else in_pool
            # Paired by the random parts of their ranks, so that a new sample changes few pairs.
            fractions = pool.ranks[donors] % 1
            order = fractions.argsort()
            chosen = donors[order[fractions[order].searchsorted(samples.ranks[lacking] % 1) - 1]]
            samples.values[lacking, columns] = pool.values[chosen, columns]
