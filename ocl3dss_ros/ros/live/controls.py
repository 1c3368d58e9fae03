"""The node's services, and its settings as parameters."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.task import Future as Awaitable
from std_srvs.srv import Trigger

from ...errors import InputError
from ...live.status import cause_of
from ...live.teaching import AT_RUN_TIME, Teaching
from ...native.threads import fulfil
from ...settings import Settings
from ..parameters import CLICK_NUMBER, declare_settings

T = TypeVar("T")


def in_turn(node: Node, call: Callable[..., T], *arguments: Any) -> Future[T]:
    """Call a function on the executor's thread, from any other."""
    outcome: Future[T] = Future()
    executor: Any = node.executor
    executor.create_task(fulfil, outcome, partial(call, *arguments))
    return outcome


class Services:
    """A Trigger for each action. Its answer is awaited, so the executor goes on taking clouds."""

    def __init__(self, node: Node, actions: Mapping[str, Callable[[], Future[str]]]) -> None:
        self._node, group = node, ReentrantCallbackGroup()
        self._services = [
            node.create_service(Trigger, f"~/{name}", self._serving(action), callback_group=group)
            for name, action in actions.items()
        ]

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    def _serving(self, action: Callable[[], Future[str]]) -> Callable[[Any, Any], Any]:
        async def serve(request: Any, response: Any) -> Any:
            executor: Any = self._node.executor
            done: Any = Awaitable(executor=executor)
            answer = action()
            answer.add_done_callback(partial(executor.create_task, done.set_result))
            await done
            try:
                response.message, response.success = answer.result(), True
            except Exception as error:
                response.message, response.success = cause_of(error), False
            self._node.get_logger().info(response.message.partition("\n")[0])  # Not a whole list.
            return response

        return serve


class Parameters:
    """The settings as parameters. Read-only ones would keep a benchmark from taking over."""

    def __init__(self, node: Node, teaching: Teaching) -> None:
        self._node, self._teaching = node, teaching
        self._followed, self._is_following = teaching.settings, False
        self._added = declare_settings(node, teaching.settings, read_only=False)
        about = ParameterDescriptor(description="The click that the service ~/delete takes back.")
        self._added.append(node.declare_parameter(CLICK_NUMBER, 0, about).name)
        node.add_on_set_parameters_callback(self._change)

    @property
    def click_number(self) -> int:
        return self._node.get_parameter_or(CLICK_NUMBER).value or 0

    def follow(self) -> None:
        """Take over what the page, or the renaming of a class, has changed in the settings."""
        settings = self._teaching.settings
        changed = [n for n in AT_RUN_TIME if getattr(settings, n) != getattr(self._followed, n)]
        values = {name: getattr(settings, name) for name in changed}
        self._followed, self._is_following = settings, True
        self._node.set_parameters(
            [Parameter(n, value="" if v is None else v) for n, v in values.items()]
        )
        self._is_following = False

    def close(self) -> None:
        self._node.remove_on_set_parameters_callback(self._change)
        for name in self._added:
            if self._node.has_parameter(name):
                self._node.undeclare_parameter(name)

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {p.name: p.value for p in parameters if p.name in Settings.model_fields}
        try:
            if not self._is_following:
                self._teaching.change_settings(changes)
                self._followed = self._followed.model_copy(
                    update={name: getattr(self._teaching.settings, name) for name in changes}
                )
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
