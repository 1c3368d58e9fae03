"""Scores `segmented` against `ground_truth`, publishes `metrics` and writes the results."""

import json
import sys
from itertools import count

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from ..cloud_fields import fields_of, scan_of
from ..evaluation.console import Display
from ..evaluation.evaluator import Evaluator
from ..protocol import Event, Plan, Step
from ..scan import Labels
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
        settings = lockstep.agree(given_settings(node))
        declare_settings(node, settings)
        if "plan" not in (opening := lockstep.event(0)):
            lockstep.report(done=0)
            return
        plan = Plan(**opening["plan"])
        with Display(plan) as display:
            evaluator = Evaluator(settings, plan, display, opening["tasks_done"])
            for number in count(1):
                lockstep.report(done=number - 1)
                message = lockstep.event(number)
                if "step" not in message:
                    break
                step = Step(**message["step"])
                if scores := evaluator.follow(*_receive(lockstep, number, step)):
                    metrics.publish(String(data=json.dumps({"task": step.task, **scores})))
            lockstep.wait(lambda: "summary" in lockstep.status_of(LEARNER))
            evaluator.finish(**lockstep.status_of(LEARNER)["summary"])
        lockstep.report(done=number)


def main() -> int:
    return run_node(EVALUATOR, _work)


if __name__ == "__main__":
    sys.exit(main())
