"""What the synthetic worlds share."""

from abc import abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache

from ...core.scan import Labels, Scan
from ...errors import InputError
from ...settings import Settings
from ..base import Dataset, Scene
from ..splits import Spelling, read_splits

WORLD_SEED = 0  # Not the `seed` setting: like a real data set, a world is the same in every run.


class World(Dataset):
    """A synthetic data set. Any sequence or area exists, so a longer split gives more scenes."""

    synthetic = True

    def __init__(
        self, settings: Settings, spelling: Spelling, default: Mapping[str, str], scenes: int
    ) -> None:
        if settings.data is not None:
            raise InputError(
                f"data: dataset {settings.dataset} is synthetic and reads no files: "
                f"set dataset to the one in {settings.data}, or leave data out"
            )
        self.train, self.val = (
            [Scene(domain, f"{index:06d}") for domain in domains for index in range(scenes)]
            for domains in read_splits(settings, spelling, default.__getitem__).values()
        )

    @staticmethod
    @abstractmethod
    def _make(scene: Scene) -> tuple[Scan, Labels]: ...

    def read(self, scene: Scene) -> tuple[Scan, Labels]:
        return deepcopy(_cached_scene(type(self), scene))


@lru_cache(maxsize=48)  # Both worlds' default splits, at half a megabyte a scene.
def _cached_scene(world: type[World], scene: Scene) -> tuple[Scan, Labels]:
    return world._make(scene)
