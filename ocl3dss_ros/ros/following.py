"""The learner's part in a benchmark: it follows the player, and never listens to the truth."""

from itertools import count

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from ..cloud_fields import fields_of, scan_of, segmented_fields
from ..protocol import Event, Step
from ..pupil import Pupil
from .cloud import to_cloud
from .legend import Legend
from .lockstep import FRAME, KEPT, LEARNER, Lockstep
from .parameters import declare_settings, given_settings


def follow_player(node: Node) -> None:
    with Lockstep(node, LEARNER) as lockstep:
        lockstep.listen("stream", String)
        lockstep.listen("points", PointCloud2)
        lockstep.listen("labels", PointCloud2)
        segmented = node.create_publisher(PointCloud2, "segmented", KEPT)
        settings = lockstep.agree(given_settings(node))
        declare_settings(node, settings)
        if "plan" not in (opening := lockstep.event(0)):
            lockstep.report(done=0)
            return
        pupil = Pupil(settings, opening["tasks_done"])
        table = pupil.learner.classes
        Legend(node).publish(table, FRAME)
        for number in count(1):
            lockstep.report(done=number - 1)
            message = lockstep.event(number)
            if "step" not in message:
                lockstep.report(done=number, summary=pupil.finish())
                return
            step = Step(**message["step"])
            if step.kind not in ("train", "validate"):
                pupil.follow(Event(step))
                continue
            cloud = lockstep.cloud("points", number)
            scan, labels = scan_of(fields_of(cloud)), None
            if step.kind == "train":
                labels = fields_of(lockstep.cloud("labels", number))["label"]
            prediction = pupil.follow(Event(step, scan, labels))
            # Segmenting a training cloud takes time, so only for a viewer beside the evaluator.
            if prediction is None and segmented.get_subscription_count() > 1:
                prediction = pupil.learner.predict(scan)
            if prediction is not None:
                segmented.publish(to_cloud(cloud.header, segmented_fields(scan, prediction, table)))
