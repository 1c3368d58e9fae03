"""Scores `segmented` against `ground_truth`, publishes `metrics` and writes the results."""

import json
import sys

from rclpy.node import Node
from std_msgs.msg import String

from ..benchmark.evaluation.console import Display
from ..benchmark.evaluation.evaluator import Evaluator
from ..benchmark.protocol import Event, Plan, Step
from ..core.scan import Array, Labels
from ..io.pointcloud2 import fields_of, scan_of
from .lockstep import EVALUATOR, LEARNER, Lockstep
from .messages import LATCHED
from .parameters import given_settings
from .process import run_node


def _receive(
    lockstep: Lockstep, number: int, step: Step
) -> tuple[Event, Labels | None, Array | None]:
    if step.kind != "validate":
        lockstep.drop("segmented", before=number)
        return Event(step), None, None
    truth = fields_of(lockstep.cloud("ground_truth", number))
    answer = fields_of(lockstep.cloud("segmented", number))
    return Event(step, scan_of(truth), truth["label"]), answer["label"], answer["unknown"] > 0


def _work(node: Node) -> None:
    with Lockstep(node, EVALUATOR, "ground_truth", "segmented") as lockstep:
        metrics = node.create_publisher(String, "metrics", LATCHED)
        settings = lockstep.agree(given_settings(node))
        opening = lockstep.opening()
        if not opening:
            return
        plan = Plan(**opening["plan"])
        with Display(plan) as display:
            evaluator = Evaluator(settings, plan, display, opening["tasks_done"])
            for number, step in lockstep.steps():
                event, predicted, unknown = _receive(lockstep, number, step)
                if scores := evaluator.follow(event, predicted, unknown):
                    metrics.publish(String(data=json.dumps({"task": step.task, **scores})))
            lockstep.wait(lambda: "summary" in lockstep.status_of(LEARNER))
            evaluator.finish(**lockstep.status_of(LEARNER)["summary"])
        lockstep.finish()


def main() -> int:
    """The executable evaluator_node."""
    return run_node(EVALUATOR, _work)


if __name__ == "__main__":
    sys.exit(main())
