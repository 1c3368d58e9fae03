"""The live node's life: from its checkpoint until an interrupt, or until a benchmark takes over."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from threading import Event
from typing import TypeVar

from rclpy.node import Node
from std_msgs.msg import String

from ...errors import InputError
from ...session.live import LiveSession
from ...session.startup import live_settings, warm_up
from ...session.status import Status
from ...session.store import Store, default_path
from ...settings import explicit_values
from ...settings.live import lidar_topics
from ..lockstep import KEPT, PLAYER, read_status
from ..parameters import WAIT_FOR_PLAYER, given_settings
from ..process import in_turn
from ..subscription import resolved, subscribe
from .node import LiveNode

T = TypeVar("T")
_DISCOVERY_TIME = 2.0


def run_live(node: Node) -> bool:
    """Run the live node. Returns whether to join a benchmark, as a node that knows nothing does."""
    benchmark = Event()

    def hear(message: String) -> None:
        if read_status(message).get("node") == PLAYER:
            benchmark.set()

    subscription = _on_executor(node, lambda: subscribe(node, String, "status", hear, KEPT))
    try:
        joins = _run(node, benchmark)
    except InputError:
        # Settings that are wrong for a robot may be right for a benchmark.
        joins = benchmark.wait(_DISCOVERY_TIME)
        if not joins:
            raise
    _on_executor(node, lambda: node.destroy_subscription(subscription))
    return joins


def _run(node: Node, benchmark: Event) -> bool:
    given = explicit_values(given_settings(node))
    settings = live_settings(given)
    log = node.get_logger()
    names = lidar_topics(settings.topic)
    topics = {resolved(node, "topic", name): name for name in names}  # Each only once.
    resolved(node, "odom_topic", settings.odom_topic or "odom")
    status = Status(log.info, log.warning)
    path = settings.checkpoint or default_path(node.get_namespace(), next(iter(topics)))
    with closing(Store(path, status.warn)) as store, ExitStack() as web:
        given = {**given, "checkpoint": path}
        learner = store.open(live_settings(given), given)
        log.info(store.introduction(learner))
        if _joins(benchmark, bool(learner.learned), status):
            return True
        if settings.web:
            from ...web.server import listen, serving  # Slow to import.

            listener = web.enter_context(listen(settings.web_port))
        log.info("warming up: this takes a while if the kernels are not cached yet")
        warm_up(learner)
        session = LiveSession(learner, store, status, list(topics))
        live = _on_executor(node, lambda: LiveNode(node, session, topics))
        joins = False
        try:
            with suppress(KeyboardInterrupt):  # It is how a robot's node is meant to end.
                log.info(f"listening on {', '.join(topics)}")
                if settings.web:
                    # Not in the log, which every node of the domain can read.
                    address = web.enter_context(serving(session, listener))
                    print(f"the page is at {address}", flush=True)
                while not (joins := _joins(benchmark, bool(session.learner.learned), status)):
                    time.sleep(0.2)  # Briefly: another thread may be the one that gets a signal.
        finally:
            web.close()
            session.stop(save=not joins)
        _on_executor(node, live.close)
    return joins


def _joins(benchmark: Event, is_taught: bool, status: Status) -> bool:
    if benchmark.is_set() and is_taught:
        benchmark.clear()
        status.warn(
            "a benchmark waits in this namespace, but this node has been taught and stays live: "
            f"give the benchmark its own namespace, and a learner with {WAIT_FOR_PLAYER}:=true"
        )
    return benchmark.is_set() and not is_taught


def _on_executor(node: Node, work: Callable[[], T]) -> T:
    return in_turn(node, work).result()
