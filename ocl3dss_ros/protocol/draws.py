"""Which scenes a task gets. Every draw depends on the seed and the task's own key alone."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ..seeds import keyed_rng

T = TypeVar("T")


def one_pass(pool: Sequence[T], count: int, seed: int, *key: int) -> list[T]:
    """Each of the pool once, topped up with replacement or cut to `count`, shuffled."""
    rng = keyed_rng(seed, "scenes", *key)
    extra = rng.integers(len(pool), size=max(count - len(pool), 0))
    drawn = rng.permutation(np.concatenate([np.arange(len(pool)), extra]))
    return [pool[i] for i in drawn[:count]]


def evenly(items: Sequence[T], count: int | None) -> list[T]:
    count = min(count or len(items), len(items))
    return [items[i * len(items) // count] for i in range(count)]


def blurred(tasks: Sequence[Sequence[T]], share: float, seed: int) -> list[list[T]]:
    """Move `share` of each task's items, half to either neighbour, and mix them into its end."""
    placed: list[list[tuple[float, T]]] = [[] for _ in tasks]
    for task, items in enumerate(tasks):
        rng = keyed_rng(seed, "blur", task)
        neighbours = [other for other in (task - 1, task + 1) if 0 <= other < len(tasks)]
        moved = round(share * len(items)) if neighbours else 0
        for place, item in enumerate(items[moved:]):
            placed[task].append(((place + 0.5) / (len(items) - moved), item))
        for place, item in enumerate(items[:moved]):
            host = neighbours[place % len(neighbours)]
            placed[host].append((rng.uniform(0, 0.5) + 0.5 * (host < task), item))
    return [[item for _, item in sorted(items, key=lambda pair: pair[0])] for items in placed]
