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
from ...settings import Settings
from .status import cause_of

_AT_RUN_TIME = ("teach_class", "free_classes", "free_confidence")


class Services:
    """An answer is awaited, so the executor goes on taking clouds while the work is done."""

    def __init__(self, node: Node, actions: Mapping[str, Callable[[], "Future[str]"]]) -> None:
        self._node, group = node, ReentrantCallbackGroup()
        self._services = [
            node.create_service(Trigger, f"~/{name}", self._serving(action), callback_group=group)
            for name, action in actions.items()
        ]

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    def _serving(self, action: Callable[[], "Future[str]"]) -> Callable[[Any, Any], Any]:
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
            self._node.get_logger().info(response.message)
            return response

        return serve


class Parameters:
    """None is declared read-only, which would keep a benchmark from taking the node over."""

    def __init__(self, node: Node, settings: Settings) -> None:
        self.settings, self._node = settings, node
        self._added = [name for name in settings.resolved() if not node.has_parameter(name)]
        for name, value in settings.resolved().items():
            about = Settings.model_fields[name].description
            descriptor = ParameterDescriptor(description=about, dynamic_typing=True)
            if name in self._added:
                shown = value if isinstance(value, bool | int | float) else str(value or "")
                node.declare_parameter(name, shown, descriptor)
            else:
                node.set_descriptor(name, descriptor)
        node.add_on_set_parameters_callback(self._change)

    def close(self) -> None:
        self._node.remove_on_set_parameters_callback(self._change)
        for name in self._added:
            if self._node.has_parameter(name):
                self._node.undeclare_parameter(name)

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {p.name: p.value for p in parameters if p.name in Settings.model_fields}
        try:
            if fixed := set(changes) - set(_AT_RUN_TIME):
                raise InputError(f"{min(fixed)} needs a restart, unlike {', '.join(_AT_RUN_TIME)}")
            checked = Settings(**changes)
            self.settings = self.settings.model_copy(
                update={n: getattr(checked, n) for n in changes}
            )
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
