"""Scores `segmented` against `ground_truth`, publishes `metrics` and writes the results."""

import json
import sys
from itertools import count

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from ..evaluation.console import Display
from ..evaluation.evaluator import Evaluator
from ..protocol import Event, Plan, Step
from ..scan import Labels
from ..settings import Settings
from .cloud import fields_of, scan_of
from .legend import LATCHED
from .lockstep import EVALUATOR, LEARNER, Lockstep
from .parameters import declare_settings, given_settings
from .process import run_node


def _receive(lockstep: Lockstep, number: int, step: Step) -> tuple[Event, Labels | None]:
    if step.kind != "validate":
        lockstep.drop("segmented", before=number)
        return Event(step), None
    truth = fields_of(lockstep.cloud("ground_truth", number))
    predicted = fields_of(lockstep.cloud("segmented", number))["label"]
    return Event(step, scan_of(truth), truth["label"]), predicted


def _work(node: Node) -> None:
    with Lockstep(node, EVALUATOR) as lockstep:
        lockstep.listen("stream", String)
        lockstep.listen("ground_truth", PointCloud2)
        lockstep.listen("segmented", PointCloud2)
        metrics = node.create_publisher(String, "metrics", LATCHED)
        given = given_settings(node)
        opening = lockstep.event(0)
        settings = Settings(**{**opening["settings"], **given})
        declare_settings(node, settings)
        lockstep.timeout = settings.node_timeout
        plan = Plan(**opening["plan"])
        with Display(plan) as display:
            evaluator = Evaluator(plan, settings.output, display)
            for number in count(1):
                lockstep.report(done=number - 1)
                message = lockstep.event(number)
                if "step" not in message:
                    break
                step = Step(**message["step"])
                if scores := evaluator.follow(*_receive(lockstep, number, step)):
                    metrics.publish(String(data=json.dumps({"task": step.task, **scores})))
            lockstep.wait(lambda: "summary" in lockstep.status_of(LEARNER))
            evaluator.finish(sent=message["sent"], **lockstep.status_of(LEARNER)["summary"])
        lockstep.report(done=number)


def main() -> int:
    return run_node(EVALUATOR, _work)


if __name__ == "__main__":
    sys.exit(main())
