"""The live node: its life, and the topics and services that it translates for the session."""

import math
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from functools import partial
from threading import Event
from typing import Any, TypeVar

from geometry_msgs.msg import PointStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from ...errors import InputError
from ...io.pointcloud2 import nanoseconds
from ...native.compiling import compile_apart, compiling_ahead
from ...session.live import LiveSession
from ...session.opening import Opener
from ...session.startup import stages_for, warm_up_edits, warm_up_to_listen
from ...session.status import Status
from ...session.store import Store, default_path
from ...settings import explicit_values, live_settings
from ...settings.robot import lidar_topics
from ..launching import RESTART_NOTE
from ..lockstep import KEPT, PLAYER, read_status
from ..messages import Legend
from ..parameters import WAIT_FOR_PLAYER, given_settings
from ..pose_inputs import PoseInputs
from ..process import in_turn
from ..subscription import Subscriber, resolved, subscribe, why_silent
from .controls import Parameters, Services
from .outputs import CameraLink, Diagnostics, Outputs
from .restart import RestartNote, Watchdog

T = TypeVar("T")
_DISCOVERY_TIME = 2.0
_RVIZ_RESET_TIME = 0.3
_CLICK_TOPICS = ("clicked_point", "~/clicked_point")
_RVIZ_CLICKS = "/clicked_point"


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
    note = RestartNote(node.get_parameter_or(RESTART_NOTE).value)
    with closing(Store(path, status.warn)) as store, ExitStack() as web:
        robot = f"{socket.gethostname()}{node.get_namespace()}".removesuffix("/")
        given = {"robot_name": robot, **given, "checkpoint": path}
        opener = Opener(store, live_settings(given), given, log.info, note.is_restart)
        is_taught = bool(store.saved_at or settings.start_from)  # Opening it compiles already.
        with compiling_ahead(stages_for(settings, is_taught), log.info):
            learner = opener.open_on_robot()
            log.info(opener.introduction(learner))
            if _joins(benchmark, bool(learner.learned), status):
                return True
            if settings.web:
                from ...web.address import listening
                from ...web.server import serving  # Slow to import.

                listener = web.enter_context(listening(settings.web_port, store.home))
            is_warm = warm_up_to_listen(learner)
        session = LiveSession(learner, opener, status, list(topics))
        session.suspend_edits(not is_warm)
        note.attach(session)
        with closing(Watchdog()) as watchdog:
            live = _on_executor(node, lambda: LiveNode(node, session, topics, watchdog, note))
            joins = False
            try:
                with suppress(KeyboardInterrupt):  # It is how a robot's node is meant to end.
                    log.info(f"listening on {', '.join(topics)}")
                    if settings.web:
                        # Not in the log, which every node of the domain can read.
                        address = web.enter_context(serving(session, listener))
                        print(f"the page is at {address}", flush=True)
                    if not is_warm and not benchmark.is_set():
                        _compile_for_edits(session)
                    _wait_for_benchmark(benchmark, session)
                    joins = True
            finally:
                web.close()
                session.stop(save=not joins)
            _on_executor(node, live.close)
    return joins


def _compile_for_edits(session: LiveSession) -> None:
    """Clouds are segmented meanwhile. No edit is made yet, as they would need new kernels too."""
    session.status.inform("clicks, labels and services wait until their kernels are compiled")
    compile_apart(stages_for(session.settings, is_taught=True), session.status.inform)
    warm_up_edits(session.learner)
    session.suspend_edits(False)
    session.status.inform("all kernels are compiled")


def _wait_for_benchmark(benchmark: Event, session: LiveSession) -> None:
    while not _joins(benchmark, bool(session.learner.learned), session.status):
        time.sleep(0.2)  # Briefly: another thread may be the one that gets a signal.


def _click_topics(node: Node) -> list[str]:
    """Each only once. RViz's default is every robot's, so it counts only where it is remapped."""
    names = [*_CLICK_TOPICS]
    if node.resolve_topic_name(_RVIZ_CLICKS) != _RVIZ_CLICKS:
        names.append(_RVIZ_CLICKS)
    return [*{node.resolve_topic_name(name): name for name in names}.values()]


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


class LiveNode:
    """The topics and services. Make and close it on the executor's thread, which uses them."""

    def __init__(
        self,
        node: Node,
        session: LiveSession,
        topics: dict[str, str],
        watchdog: Watchdog,
        note: RestartNote,
    ) -> None:
        """`topics` has each lidar's topic as it was given, by its full name."""
        self._node = node
        self._session = session
        self._stamps: dict[str, int] = {}  # Of each lidar's last cloud.
        self._redraw_at = math.inf
        self._watchdog = watchdog
        self._note = note
        self._outputs = Outputs(node, session, watchdog)
        self._legend = Legend(node)
        self._legend_sent: tuple[Any, ...] = ()
        self._diagnostics = Diagnostics(node, session)
        self._parameters = Parameters(node, session)
        self._camera = CameraLink(node, session)
        held = f"the cloud on {node.resolve_topic_name('teaching')}"
        actions: dict[str, Callable[[], Future[str]]] = {
            "save": session.save,
            "pause": session.pause,
            "resume": partial(session.pause, False),
            "reset": session.reset,
            "load": lambda: session.load(self._parameters.load_path()),
            "hold": partial(session.hold, shown_as=held),
            "release": session.release,
            "undo": session.delete_click,
            "clicks": session.list_clicks,
            "delete": self._delete,
            "forget": lambda: session.forget(session.teach_class),
            "forget_camera": session.forget_camera,
            "forget_drive": session.forget_drive,
            "clear_map": session.clear_map,
        }
        self._services = Services(node, actions)
        self._services.add_recovery(session.clear_things)
        poses = PoseInputs(node, session.pipeline.frames, session.settings, session.status)
        self._lidars = [
            Subscriber(node, PointCloud2, given, partial(self._on_cloud, topic), 10, history=1)
            for topic, given in topics.items()
        ]
        clicks = [
            Subscriber(node, PointStamped, n, self._on_click, 1000) for n in _click_topics(node)
        ]
        session.status.inform(f"clicks come on {' and '.join(each.topic for each in clicks)}")
        self._inputs: list[Subscriber | PoseInputs] = [
            poses,
            *self._lidars,
            Subscriber(node, PointCloud2, "labels", session.add_labels, 100, history=100),
            *clicks,
        ]
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        self._timers = [
            node.create_timer(0.2, self._poll, clock=steady),
            node.create_timer(0.1, self._report, clock=steady),
        ]
        self._poll()

    def close(self) -> None:
        for timer in self._timers:
            self._node.destroy_timer(timer)
        controls: list[Any] = [self._parameters, self._services]
        outputs: list[Any] = [self._diagnostics, self._legend, self._camera, self._outputs]
        for part in (*self._inputs, *controls, *outputs):
            part.close()

    def _delete(self) -> Future[str]:
        return self._session.delete_click(self._parameters.click_number())

    def _on_cloud(self, topic: str, cloud: PointCloud2) -> None:
        stamp = nanoseconds(cloud.header.stamp)
        if stamp < self._stamps.get(topic, stamp):
            self._redraw_at = min(self._redraw_at, time.monotonic() + _RVIZ_RESET_TIME)
        self._stamps[topic] = stamp
        self._session.add_cloud(topic, cloud, self._node.get_clock().now().nanoseconds)

    def _on_click(self, click: PointStamped) -> None:
        position = click.point.x, click.point.y, click.point.z
        self._session.click(position, click.header.frame_id, nanoseconds(click.header.stamp))

    def _poll(self) -> None:
        session = self._session
        for subscription in self._inputs:
            subscription.rematch()
        session.poll(all(lidar.is_latched for lidar in self._lidars), self._outputs.readers)
        self._parameters.follow()
        self._note.follow(session)
        self._camera.poll()
        legend = session.learner.classes, session.frame, session.tf_fixed_frame(session.frame)
        if legend != self._legend_sent:
            self._legend.publish(*legend, up=session.up)
            self._legend_sent = legend

    def _redraw(self) -> None:
        """When simulated time goes back, RViz forgets all that it shows, also what is latched."""
        if time.monotonic() >= self._redraw_at:
            self._redraw_at = math.inf
            if self._node.count_publishers(self._node.resolve_topic_name("/clock")):
                self._legend.draw()
                self._outputs.draw_held()

    def _report(self) -> None:
        self._watchdog.feed()
        self._session.check_lidars(partial(why_silent, self._node))
        self._diagnostics.poll()
        self._redraw()
