"""The node's services, and its settings as parameters."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.task import Future as Awaitable
from std_srvs.srv import Trigger

from ...errors import InputError
from ...live.status import cause_of
from ...live.teaching import Teaching
from ...settings import Settings
from ..parameters import CLICK_NUMBER, declare_settings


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
        self._added = declare_settings(node, teaching.settings, read_only=False)
        about = ParameterDescriptor(description="The click that the service ~/delete takes back.")
        self._added.append(node.declare_parameter(CLICK_NUMBER, 0, about).name)
        node.add_on_set_parameters_callback(self._change)

    @property
    def click_number(self) -> int:
        return self._node.get_parameter_or(CLICK_NUMBER).value or 0

    def close(self) -> None:
        self._node.remove_on_set_parameters_callback(self._change)
        for name in self._added:
            if self._node.has_parameter(name):
                self._node.undeclare_parameter(name)

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {p.name: p.value for p in parameters if p.name in Settings.model_fields}
        try:
            self._teaching.change_settings(changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
