"""The benchmark as three nodes. Every setting is an argument: see --show-args."""

from pathlib import Path
from tempfile import TemporaryDirectory

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from ocl3dss_ros.ros.launch_actions import given_arguments, setting_arguments
from ocl3dss_ros.ros.launching import (
    BENCHMARK_NODES,
    LOOPBACK,
    NODE_TIMEOUT,
    given_value,
    own_namespace,
    time_to_follow,
    write_benchmark_parameters,
)
from ocl3dss_ros.ros.profiles import node_environment

VIEW = Path(__file__).parent.parent / "config" / "benchmark.rviz"


def start_nodes(context):
    given = given_arguments(context, __file__, ["rviz", "namespace"])
    node_timeout = given_value(given, "node_timeout") or NODE_TIMEOUT
    folder = TemporaryDirectory()
    parameters = Path(folder.name) / "parameters.yaml"
    write_benchmark_parameters(parameters, given)
    running = set(BENCHMARK_NODES)

    def give_up(context):
        raise RuntimeError(f"{' and '.join(sorted(running))} died: it did not end with the others")

    def on_exit(name):
        def handle(event, context):
            running.remove(name)
            if event.returncode and not context.is_shutdown:
                # Only an exception gives `ros2 launch` a status other than 0.
                raise RuntimeError(f"{name} ended with status {event.returncode}")
            if context.is_shutdown:
                return None
            if not running:
                return Shutdown(reason="finished")
            if seconds := time_to_follow(name, float(node_timeout)):
                return TimerAction(period=seconds, actions=[OpaqueFunction(function=give_up)])
            return None

        return handle

    shared = {
        "namespace": context.launch_configurations["namespace"] or own_namespace(),
        "additional_env": {**node_environment(), **LOOPBACK, "PYTHONUNBUFFERED": "1"},
    }
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
        *(
            Node(
                package="ocl3dss_ros",
                executable=name,
                parameters=[str(parameters)],
                output="screen",
                on_exit=on_exit(name),
                **shared,
            )
            for name in BENCHMARK_NODES
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(VIEW)],
            condition=IfCondition(LaunchConfiguration("rviz")),
            **shared,
        ),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("rviz", default_value="false", description="Watch in RViz."),
            DeclareLaunchArgument(
                "namespace", default_value="", description="Default: a new one for each run."
            ),
            *setting_arguments(),
            OpaqueFunction(function=start_nodes),
        ]
    )
