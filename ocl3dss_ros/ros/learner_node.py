"""Learns from `points` and `labels`, and publishes `segmented`: live, or for a benchmark."""

import sys

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ..benchmark.driver import Driver
from ..benchmark.protocol import Event
from ..core.scan import UNLABELLED
from ..io.output_fields import labelled_fields, segmented_fields
from ..io.pointcloud2 import fields_of, scan_of
from ..native.compiling import compiling_ahead
from ..native.signatures import USUAL_STAGES
from ..native.threads import share_one_heap
from .lockstep import FRAME, KEPT, LEARNER, Lockstep
from .messages import Legend, to_cloud
from .parameters import WAIT_FOR_PLAYER, given_settings
from .process import run_node


def _work(node: Node) -> None:
    if str(node.get_parameter_or(WAIT_FOR_PLAYER).value).lower() != "true":
        from .live.node import run_live  # Here, a Ctrl-C during the import is quiet.

        if not run_live(node):
            return
    with compiling_ahead(USUAL_STAGES, node.get_logger().info):
        _follow_player(node)


def _follow_player(node: Node) -> None:
    """The learner's part in a benchmark. It never listens to the truth."""
    with Lockstep(node, LEARNER, "points", "labels") as lockstep:
        segmented = node.create_publisher(PointCloud2, "segmented", KEPT)
        settings = lockstep.agree(given_settings(node))
        if not (opening := lockstep.opening()):
            return
        driver = Driver(settings, opening["tasks_done"])
        table = driver.learner.classes
        Legend(node).publish(table, FRAME)
        for number, step in lockstep.steps():
            if step.kind not in ("train", "validate"):
                driver.follow(Event(step))
                continue
            cloud = lockstep.cloud("points", number)
            scan = scan_of(fields_of(cloud))
            labels = None
            if step.kind == "train":
                labels = fields_of(lockstep.cloud("labels", number))["label"]
            prediction = driver.follow(Event(step, scan, labels))
            # Segmenting a training cloud takes time, so only for a viewer beside the evaluator.
            if prediction is None and segmented.get_subscription_count() > 1:
                prediction = driver.learner.predict(scan)
            if prediction is not None:
                fields = segmented_fields(scan, prediction, table)
                # As wide as the other fields, which keeps every point aligned.
                fields["unknown"] = np.zeros(len(scan), np.uint32)
                if prediction._unknown is not None:
                    fields["unknown"][prediction._unknown] = 1
                    # RViz shows the open answers, as the leading scores are of those.
                    shown = np.where(prediction._unknown, UNLABELLED, prediction.labels)
                    fields["rgb"] = labelled_fields(scan, shown, table)["rgb"]
                segmented.publish(to_cloud(cloud.header, fields))
        lockstep.finish(summary=driver.finish())


def main() -> int:
    """The executable learner_node."""
    share_one_heap()  # Before DDS starts its threads.
    return run_node(LEARNER, _work)


if __name__ == "__main__":
    sys.exit(main())
