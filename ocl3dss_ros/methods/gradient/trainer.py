"""Learning by gradient steps: the network, its averaged weights, and the frozen predictor."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.probabilities import VoxelProbabilities
from ...core.scan import UNLABELLED, Array, Prediction, Scan
from ...errors import InputError
from ...features.extractor import Extractor
from ...networks import text, transformer
from ...networks.network import Network, SceneInputs
from ...networks.sparse import Engine, select_engine
from ...networks.sparse.select import require_device
from ...settings import Settings, thread_count
from ..method import Example, Predictor, State, state_bytes
from .batch import Batch, SceneCache, thinned, thinned_to_predict
from .optimiser import Optimiser, OwnModules, arrays, set_to_eval, tensors
from .seeding import seeded
from .strategy import Strategy, overrides


class Trainer:
    """The Method of every gradient strategy."""

    # Made with the first class, because a language decoder's width comes from the texts.
    network: Network
    _optimiser: Optimiser

    def __init__(
        self, settings: Settings, kind: type[Strategy], extractor: Extractor, names: Sequence[str]
    ) -> None:
        require_device(settings.device)
        torch.set_num_threads(thread_count(settings))
        with seeded(settings, "strategy"):
            self.strategy = kind(settings)
        self._settings = settings
        self._possible_names = names
        self._own_modules = OwnModules(self.strategy)
        self._engine = select_engine(settings.engine, settings.device, settings.precision)
        self._extractor = extractor
        self._scenes = SceneCache(settings, extractor)
        self._names: dict[int, str] = {}
        self._groups: list[list[int]] = []  # The classes, as they came together.
        self._pretrained: dict[str, Array] = {}  # The backbone that each retraining starts from.
        self._texts: dict[str, Array] = {}
        self._average: dict[str, Tensor] = {}
        self._updates = self._task_updates = 0
        self._clouds = self._expected_clouds = 0  # Of the declared task. 0 if none are expected.
        self._is_stale = False  # Whether the strategy's `retraining` is due.

    def start_task(self, classes: Mapping[int, str]) -> None:
        new = {number: name for number, name in classes.items() if number not in self._names}
        if self.strategy.uses_text and not set(new.values()) <= set(self._texts):
            self._embed(list(new.values()))
        if self._task_updates:
            with seeded(self._settings, "end of task", len(self._names)):
                self.strategy.end_task(self.network)
            self.strategy._tasks_ended += 1
            self._task_updates = 0
        if new:
            self._add_classes(new)

    def expect(self, clouds: int) -> None:
        """Start the rate schedule over so many clouds. With 0 it ends."""
        self._clouds = 0
        self._expected_clouds = clouds

    def update(self, batch: Sequence[Example]) -> None:
        size = self._settings.voxel_size
        strategy = self.strategy
        with seeded(self._settings, "update", *batch[0].key), ExitStack() as loans:
            new = [thinned(strategy.select_labels(example), size) for example in batch]
            prepared = self._batch(new, strategy.replayed(new), loans)
            self._is_stale = overrides(strategy, "retraining")
            if not self._is_stale:
                self._step(prepared, self._share_done())
            with torch.enable_grad():
                strategy.after_update(prepared, new)
        if not self._is_stale:
            self._update_average()
        self._task_updates += 1
        self._clouds += len(batch)

    def snapshot(self) -> Predictor:
        if self._is_stale:
            self._retrain()
        # Copied together, so that the strategy's references to the network are frozen too.
        strategy = self.strategy if overrides(self.strategy, "predicted_scores") else None
        network, strategy = deepcopy((self.network, strategy))
        network.eval().load_state_dict(self._average, strict=False)
        if strategy:
            set_to_eval(strategy)
        return NetworkPredictor(network, self._engine, self._settings, self._scenes, strategy)

    def state(self) -> State:
        if not self._names:
            return {}
        named = self.network.named_parameters()
        return {
            "classes": [[number, name] for number, name in self._names.items()],
            "groups": self._groups,
            "tasks_ended": self.strategy._tasks_ended,
            "pretrained": self._pretrained,
            "texts": [[name, vector] for name, vector in self._texts.items()],
            "weights": self.network.weights(),
            "average": arrays(self._average),
            "optimizer": {name: self._optimiser.state_of(value) for name, value in named},
            "updates": [self._updates, self._task_updates],
            "schedule": [self._clouds, self._expected_clouds],
            "is_stale": self._is_stale,
            "strategy": self.strategy.state(),
            "own_modules": self._own_modules.state(self.network, self._optimiser),
        }

    def restore(self, state: State) -> None:
        if not state:
            return
        self._texts = dict(state["texts"])
        names = dict(state["classes"])
        for group in state["groups"]:
            self._add_classes({number: names[number] for number in group}, is_restoring=True)
        self.strategy._tasks_ended = state["tasks_ended"]
        self._pretrained = state["pretrained"]
        self.network.set_weights(state["weights"])
        self._average = tensors(state["average"], self._settings.device)
        for name, parameter in self.network.named_parameters():
            self._optimiser.restore(parameter, state["optimizer"][name])
        self._updates, self._task_updates = state["updates"]
        self._clouds, self._expected_clouds = state["schedule"]
        self._is_stale = state["is_stale"]
        with seeded(self._settings, "restore"):
            self.strategy.restore(state["strategy"], self.network)
        self._own_modules.restore(state["own_modules"])
        self._own_modules.prepare(self.network, self._optimiser)

    def memory_bytes(self) -> int:
        # Of the weights and their average, one predicts and the other is memory.
        return state_bytes([part for name, part in self.state().items() if name != "weights"])

    def _batch(
        self, new: Sequence[Example], replayed: Sequence[Example], loans: ExitStack
    ) -> Batch:
        def recall(scan: Scan) -> SceneInputs:
            return loans.enter_context(self._scenes.borrowed(scan))

        return Batch(new, replayed, self.network.train(), self._engine, self._settings, recall)

    def _share_done(self) -> float:
        if self._expected_clouds:
            return min(self._clouds, self._expected_clouds - 1) / self._expected_clouds
        if self._settings.learning_rate_schedule != "constant":
            warnings.warn(
                "learning_rate_schedule has no effect on a task of unknown length: "
                "give start_task its clouds",
                stacklevel=1,
            )
        return 0

    @torch.enable_grad()
    def _step(self, batch: Batch, done: float) -> None:
        network = self.network
        optimiser = self._optimiser
        network.warm_up_momentum(self._updates)
        statistics = [(buffer, buffer.clone()) for buffer in network.buffers()]
        for parameter in optimiser.parameters:
            parameter.grad = None
        try:
            loss = self._loss(batch)
            if self._own_modules.prepare(network, optimiser):  # The loss made one that was saved.
                loss = self._loss(batch)
            loss.backward()
            self.strategy.before_step(batch)
            own = self._own_modules.parameters(network, loss)
            optimiser.set_head_parameters([*network.decoder.parameters(), *own])
            gradients = [value.grad for value in optimiser.parameters if value.grad is not None]
            checked = [loss, *gradients, *(buffer for buffer, _ in statistics)]
            if not torch.stack([tensor.sum().float() for tensor in checked]).isfinite().all():
                for buffer, before in statistics:
                    buffer.copy_(before)
                raise InputError(
                    f"learning_rate: the loss or its gradient is not finite at update "
                    f"{self._updates + 1}, which was not made: lower it, or method_weight"
                )
            optimiser.step(done)
        finally:
            network.zero_grad()
        self._updates += 1

    def _loss(self, batch: Batch) -> Tensor:
        with seeded(self._settings, "loss", *batch.key):
            return self.strategy.loss(batch)

    def _retrain(self) -> None:
        fresh = self._new_network(self._names)
        for number, name in self._names.items():
            fresh.add_class(number, self._texts.get(name))
        self.network.load_state_dict(fresh.state_dict())
        if self._pretrained:
            self.network.backbone.load_state_dict(tensors(self._pretrained, "cpu"))
        self._optimiser = Optimiser(self._settings, self.network.backbone.parameters())
        self._average = {}
        self._updates = 0
        for examples, done in self.strategy.retraining():
            with ExitStack() as loans:
                self._step(self._batch(examples, [], loans), done)
            self._update_average()
        self._is_stale = False

    def _embed(self, names: list[str]) -> None:
        """Embed all possible names too, so that a checkpoint can learn them without the encoder."""
        settings = self._settings
        missing = [name for name in [*names, *self._possible_names] if name not in self._texts]
        texts = text.embed(settings.text_encoder, missing)
        if settings.decoder == "transformer" and max(map(len, texts.values())) > transformer.WIDTH:
            raise InputError(
                f"text_encoder: decoder transformer takes embeddings up to {transformer.WIDTH} "
                "wide: choose a narrower encoder, or decoder conv"
            )
        self._texts.update(texts)

    def _new_network(self, classes: Mapping[int, str]) -> Network:
        """A network for these classes, which has no output for them yet."""
        vector = self._texts.get(next(iter(classes.values())))
        return Network(self._settings, self._extractor, 0 if vector is None else len(vector))

    def _add_classes(self, new: Mapping[int, str], is_restoring: bool = False) -> None:
        settings = self._settings
        if not self._names:
            self.network = self._new_network(new)
            if settings.backbone_weights and not is_restoring:
                self.network.load_backbone()
                if overrides(self.strategy, "retraining"):
                    self._pretrained = deepcopy(arrays(self.network.backbone.state_dict()))
            self._optimiser = Optimiser(settings, self.network.backbone.parameters())
        for number, name in new.items():
            self.network.add_class(number, self._texts.get(name))
        self._names.update(new)
        self._groups = [*self._groups, [*new]]
        with seeded(settings, "new classes", *new):
            self.strategy.on_new_classes(self.network, [*new])
        self._own_modules.prepare(self.network, self._optimiser)

    @torch.no_grad()
    def _update_average(self) -> None:
        if not self._settings.averaging:
            return
        # It starts short, or the random weights would linger in it.
        kept = min(self._settings.averaging, self._updates / (self._updates + 5))
        for name, value in self.network.state_dict().items():
            if name in self._average:
                self._average[name].lerp_(value, 1 - kept)
            elif value.is_floating_point() and not name.endswith("texts"):
                self._average[name] = value.clone()


@dataclass(frozen=True)
class NetworkPredictor:
    """The Predictor of a gradient strategy."""

    network: Network
    engine: Engine
    settings: Settings
    scenes: SceneCache
    strategy: Strategy | None  # A copy, if it has its own `predicted_scores`.

    @torch.no_grad()
    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        scan, of_point = thinned_to_predict(scan, self.settings)
        with self.scenes.borrowed(scan) as scene:
            output = self.network([scene], self.engine)
        scores = output.scores
        if self.strategy:
            scores = self.strategy.predicted_scores(output, self.network)
            if scores.shape != output.scores.shape or scores.isnan().any():
                raise InputError(
                    f"strategy: {type(self.strategy).__name__}.predicted_scores must have the "
                    f"shape of output.scores, {tuple(output.scores.shape)}, and no NaN"
                )
        scores = scores[:, [0, *self.network.columns(among)]]
        best = scores[:, 1:].argmax(dim=1, keepdim=True) + 1
        # The background competes, so that a point like no class has a low confidence.
        odds = scores.softmax(dim=1).float()
        confidence = odds.gather(1, best)[:, 0].cpu().numpy()
        labels = np.array([UNLABELLED, *among], np.uint16)[best[:, 0].cpu().numpy()]
        unknown = (scores.argmax(dim=1) == 0).cpu().numpy()
        inverse = scene.voxels.inverse.cpu().numpy()[of_point]
        probabilities = _DeviceProbabilities(odds[:, 1:].T, among, inverse)
        return Prediction(labels[inverse], confidence[inverse], probabilities, unknown[inverse])


@dataclass(frozen=True, eq=False)
class _DeviceProbabilities:
    """VoxelProbabilities that stay on the network's device until they are asked for."""

    values: torch.Tensor
    ids: Sequence[int]
    of_point: Array

    def __call__(self, ids: Sequence[int]) -> Array:
        return VoxelProbabilities(self.values.cpu().numpy(), self.ids, self.of_point)(ids)

    def __reduce__(self) -> tuple[Any, ...]:
        """Whoever unpickles a prediction may have neither that device nor torch."""
        return VoxelProbabilities, (self.values.cpu().numpy(), self.ids, self.of_point)
