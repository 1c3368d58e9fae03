"""The live node's life: from its checkpoint until an interrupt, or until a benchmark takes over."""

import json
import signal
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from threading import Event
from typing import Any, TypeVar

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name
from std_msgs.msg import String

from ...errors import InputError
from ...settings import explicit_values
from ..lockstep import EVALUATOR, KEPT, PLAYER
from ..parameters import given_settings
from .node import LiveNode
from .starting import live_settings
from .status import Status
from .store import Store, default_path
from .subscription import subscribe
from .warm_up import warm_up

T = TypeVar("T")
_DISCOVERY = 2.0


def run_live(node: Node) -> bool:
    """Returns whether a benchmark was heard. The node is then as it was given, and unsaved."""
    benchmark = Event()

    def hear(message: String) -> None:
        with suppress(ValueError, AttributeError):  # A robot may have a `status` of its own.
            content = json.loads(message.data)
            if content.get("node") in (PLAYER, EVALUATOR) or content.get("plan"):
                benchmark.set()

    ears = _on_executor(
        node, lambda: [subscribe(node, String, name, hear, KEPT) for name in ("stream", "status")]
    )
    try:
        _run(node, benchmark)
    except InputError:
        # Settings that are wrong for a robot may be right for a benchmark.
        if not benchmark.wait(_DISCOVERY):
            raise
    _on_executor(node, lambda: [node.destroy_subscription(ear) for ear in ears])
    return benchmark.is_set()


def _run(node: Node, benchmark: Event) -> None:
    given = explicit_values(given_settings(node))
    settings, log = live_settings(given), node.get_logger()
    topic = _resolved(node, settings.topic or "points")
    status = Status(lambda text: log.warning(text))
    path = settings.checkpoint or default_path(node.get_namespace(), topic)
    with closing(Store(path, status.warn)) as store:
        given = {**given, "checkpoint": path}
        learner = store.open(live_settings(given), given)
        known = ", ".join(learner.classes[number].name for number in learner.learned)
        log.info(f"checkpoint {store.path} knows {known or 'no class yet'}")
        if benchmark.is_set():
            return
        log.info("warming up: only the very first start has to compile the kernels")
        warm_up(learner)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_IGN:
            raise KeyboardInterrupt  # One was raised already, and Numba's compiler swallowed it.
        live = _on_executor(node, lambda: LiveNode(node, learner, store, status))
        try:
            with suppress(KeyboardInterrupt):  # It is how a robot's node is meant to end.
                log.info(f"listening on {topic}")
                while not benchmark.wait(0.2):  # Another thread may be the one that gets a signal.
                    pass
        finally:
            live.stop(save=not benchmark.is_set())
        _on_executor(node, live.close)


def _resolved(node: Node, topic: str) -> str:
    try:
        validate_topic_name(topic)
        return node.resolve_topic_name(topic)
    except (InvalidTopicNameException, RuntimeError):
        raise InputError(f"topic: '{topic}' is no ROS name: give one like /lidar/points") from None


def _on_executor(node: Node, work: Callable[[], T]) -> T:
    outcome: Future[T] = Future()

    def task() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    executor: Any = node.executor
    executor.create_task(task)
    return outcome.result()
