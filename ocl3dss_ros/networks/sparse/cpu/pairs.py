"""Kernel maps, by merging sorted keys."""

import math

import torch
from torch import Tensor

from ....native.vectors import Ints, Longs, ints_at, shifted
from ..engine import KernelMap
from ..voxels import BITS, STEPS, Level, X, Y, Z
from .parallel import ParallelKernel, helper

GRANULE = 128  # Kernels work on blocks of output rows that start at multiples of this.
_STEPS = torch.tensor(STEPS)
_NO_KEY = 2**63 - 1  # Above every key.


@ParallelKernel
def _merge(k: int, keys: Longs, size: int, steps: Longs, pairs: Ints, counts: Longs) -> None:
    found = shifted(pairs, 2 * k * size)
    origins = shifted(pairs, (2 * k + 1) * size)
    step = steps[k]
    there = here = count = 0
    # No branch depends on the keys: such branches would be mispredicted half of the time.
    while there < size and here < size:
        have = keys[there]
        wanted = keys[here] + step
        found[count] = there
        origins[count] = here
        count += have == wanted
        there += have <= wanted
        here += have >= wanted
    counts[k] = count


def neighbours(keys: Tensor) -> list[Tensor]:
    """The pairs of `PairEngine.neighbours`."""
    pairs = torch.empty(len(STEPS), 2, len(keys), dtype=torch.int32)
    counts = torch.empty(len(STEPS), dtype=torch.int64)
    _merge(len(STEPS), keys, len(keys), _STEPS, pairs, counts)
    return _trimmed(pairs, counts)


@helper
def _parent(keys: Longs, children: Ints, done: int, count: int) -> int:
    return (keys[children[done]] & ~(X | Y | Z)) >> 1 if done < count else _NO_KEY


@ParallelKernel
def _coarsen(_: int, keys: Longs, size: int, pairs: Ints, coarse: Longs, counts: Longs) -> None:
    """Merge the 8 octants' sorted lists: halving keeps the order of children within each."""
    done = shifted(counts, 9)
    heads = shifted(counts, 17)
    for row in range(size):
        key = keys[row]
        octant = (key >> 2 * BITS & 1) | (key >> BITS - 1 & 2) | (key << 2 & 4)
        pairs[2 * octant * size + counts[octant]] = row
        counts[octant] += 1
    for octant in range(8):
        heads[octant] = _parent(keys, shifted(pairs, 2 * octant * size), 0, counts[octant])
    parents = 0
    for _row in range(size):
        least = heads[0]
        octant = 0
        for other in range(1, 8):
            octant = other if heads[other] < least else octant
            least = min(least, heads[other])
        parents += parents == 0 or coarse[parents - 1] != least
        coarse[parents - 1] = least
        children = shifted(pairs, 2 * octant * size)
        children[size + done[octant]] = parents - 1
        done[octant] += 1
        heads[octant] = _parent(keys, children, done[octant], counts[octant])
    counts[8] = parents


def coarsen(keys: Tensor) -> Level:
    """The level of `PairEngine.coarsen`."""
    pairs = torch.empty(8, 2, len(keys), dtype=torch.int32)
    coarse = torch.empty_like(keys)
    counts = torch.zeros(25, dtype=torch.int64)  # Children by octant, parents, then scratch.
    _coarsen(1, keys, len(keys), pairs, coarse, counts)
    return Level(coarse[: int(counts[8])].clone(), _trimmed(pairs, counts[:8]))


def _trimmed(pairs: Tensor, counts: Tensor) -> list[Tensor]:
    return [both[:, :count].clone() for both, count in zip(pairs, counts.tolist(), strict=True)]


@ParallelKernel
def _index(_: int, lists: Longs, offsets: int, table: Longs, columns: int) -> None:
    for k in range(offsets):
        entry = shifted(table, k * columns)
        entry[0] = lists[3 * k]
        entry[1] = lists[3 * k + 1]
        targets = ints_at(entry[1])
        count = lists[3 * k + 2]
        first = 0
        for granule in range(columns - 2):
            # Targets strictly ascend, so a granule holds at most GRANULE pairs.
            step = GRANULE
            while step:
                ahead = min(first + step, count)
                first = ahead if ahead and targets[ahead - 1] < granule * GRANULE else first
                step >>= 1
            entry[2 + granule] = first


def indexed(kernel_map: KernelMap) -> Tensor:
    """For each offset: the addresses of its sources and targets, and each granule's first pair."""
    if kernel_map.index is None:
        both = zip(kernel_map.sources, kernel_map.targets, strict=True)
        lists = torch.tensor([(s.data_ptr(), t.data_ptr(), s.shape[0]) for s, t in both])
        columns = 3 + math.ceil(kernel_map.outputs / GRANULE)
        table = torch.empty(len(lists), columns, dtype=torch.int64)
        _index(1, lists, len(lists), table, table.shape[1])
        kernel_map.index = table
    return kernel_map.index


@helper
def pairs_into(entry: Longs, start: int, stop: int) -> tuple[Ints, Ints, int]:
    """The sources, targets and number of one offset's pairs that end in rows start to stop."""
    first = entry[2 + start // GRANULE]
    end = entry[2 + (stop + GRANULE - 1) // GRANULE]
    return shifted(ints_at(entry[0]), first), shifted(ints_at(entry[1]), first), end - first
