"""A node as a process: callbacks run in the background, and the work on the main thread."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Event, Thread
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ..errors import InputError, naming_memory
from ..native.garbage import spare_full_searches
from ..native.interrupts import Interrupter, on_ending_signals, release_signals
from ..native.processes import exit_after
from ..native.threads import run_into
from .lockstep import PeerFailed, exit_status
from .profiles import node_environment

T = TypeVar("T")
_SHUTDOWN_SECONDS = 10


def run_node(name: str, work: Callable[[Node], None]) -> int:
    """Run `work` with a node, and return the exit status. A signal to end interrupts it, once."""
    early: list[int] = []  # Held until there is a node to shut down.
    on_ending_signals(lambda number, _: early.append(number))
    release_signals()
    spare_full_searches()
    os.environ.update(node_environment())
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = Node(name, automatically_declare_parameters_from_overrides=True)
    except RuntimeError as error:
        print(f"{name}: ROS cannot start: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    stopping = Event()
    spinner = Thread(target=_spin, args=(executor, node, stopping), daemon=True)
    spinner.start()
    status = 1
    try:
        on_ending_signals(Interrupter(once=True))  # Launch repeats them.
        if early:
            signal.raise_signal(early[0])
        with naming_memory():
            work(node)
        status = 0
    except (InputError, PeerFailed) as error:
        print(f"{name}: {error}", file=sys.stderr)
        status = exit_status(error)
    except (KeyboardInterrupt, Exception) as error:
        status = exit_status(error)
        if status == 1:
            traceback.print_exc()  # Now, as the shutdown may end the process.
    finally:
        on_ending_signals(signal.SIG_IGN)
        stopping.set()
        executor.shutdown(timeout_sec=1)  # Or Humble's waits for a service that is never answered.
        spinner.join(timeout=5)
        # Fast DDS 3.2 can spin here for good, if another node leaves at the same moment.
        with exit_after(_SHUTDOWN_SECONDS, status):
            node.destroy_node()
            rclpy.try_shutdown()
    return status


def in_turn(node: Node, call: Callable[..., T], *arguments: Any) -> Future[T]:
    """Call a function on the executor's thread, from any other."""
    outcome: Future[T] = Future()
    executor: Any = node.executor
    executor.create_task(run_into, outcome, partial(call, *arguments))
    return outcome


def _spin(executor: SingleThreadedExecutor, node: Node, stopping: Event) -> None:
    """Run the callbacks, and go on after one's error, which would leave the node deaf."""
    while rclpy.ok():
        try:
            executor.spin()
            return
        except Exception:
            if stopping.is_set():  # rclpy destroys what a callback in flight still uses.
                return
            node.get_logger().error(traceback.format_exc(), throttle_duration_sec=30)
