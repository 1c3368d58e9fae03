"""The page on a live node, in Chromium, beside RViz's clicks and the services."""

import socket
from urllib.parse import urlsplit

import numpy as np
from nodes import ending, start
from page_steps import has_rows, renames, teach_two_classes_and_delete_a_click, teaches
from rcl_interfaces.srv import GetParameters
from teaching_scene import BOX, GROUND, SCAN, TRUTH

from ocl3dss_ros import Learner, Pipeline
from tools.page_user import Client, User, address_in


def started(robot):
    robot.start(web=True, web_port=0, features=256, threads=1)
    robot.connect()
    return robot.wait(lambda: address_in(robot.log))


def parameters(robot, *names):
    request = GetParameters.Request(names=names)
    return [
        each.string_value for each in robot.ask(GetParameters, "get_parameters", request).values
    ]


def test_teach_delete_restart_and_download(browser, robot):
    address = started(robot)
    assert not [line for line in robot.log.splitlines() if "token" in line and "[INFO]" in line]
    with User(browser, address, (900, 560)) as user, User(browser, address, (600, 400)) as other:
        user.sees("hint", f"Waiting for the first cloud on {robot.namespace}/points")
        user.sees("warning", "though it has a publisher")
        robot.segment(SCAN)
        user.waits_for_cloud()
        # No more clouds come, and the last one shows it all the same.
        teach_two_classes_and_delete_a_click(user)
        user.page.get_by_label("ground is free").check()
        robot.wait(lambda: parameters(robot, "teach_class", "free_classes") == ["post", "ground"])

        user.presses("Hold")
        robot.wait(lambda: Client(address).state()["source"]["is_held"])
        robot.segment(SCAN[:3000])
        robot.teach({"box": [BOX]})
        user.sees("classes .chosen", "box")
        user.has_clicks(3)
        assert robot.call("undo").message.startswith("undid click 4 (box")
        user.has_clicks(2)
        user.presses("Redo")
        user.has_clicks(3)
        user.sees("where", "6,200 points")
        user.presses("Follow")
        user.sees("where", "3,000 points")

        # A browser that has asked and never reads holds up neither the clouds nor the end.
        with socket.create_connection(("127.0.0.1", urlsplit(address).port)) as stalled:
            path = urlsplit(Client(address).base).path
            stalled.sendall(f"GET {path}model HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 20)
            labels = robot.segment(SCAN)["label"]
            assert robot.stop() == 0
        assert (labels == np.take([0, 2, 1], TRUTH)).mean() > 0.9

        with user.page.expect_event("load"), other.page.expect_event("load"):
            assert started(robot) == address
        other.has_clicks(3)
        other.sees("hint", "Waiting for the first cloud")  # The old process's is gone.
        with user.page.expect_download() as download:
            user.page.get_by_role("link", name="Download").click()
        model = Learner.load(download.value.path())
        np.testing.assert_array_equal(Pipeline(model).process(SCAN).labels, labels)


def test_the_rows_and_the_parameters_follow_a_rename_and_the_command_forget(browser, robot):
    def has_parameters(*values):
        names = "teach_class", "free_classes", "class_costs"
        robot.wait(lambda: tuple(parameters(robot, *names)) == values)

    with User(browser, started(robot), (900, 560)) as user:
        robot.segment(SCAN)
        user.waits_for_cloud()
        teaches(user, box=BOX, ground=GROUND)
        user.page.get_by_label("ground is free").check()
        robot.set("class_costs", "ground=5")
        renames(user, "ground", "lawn")
        has_rows(user, "box", "lawn free")
        has_parameters("lawn", "lawn", "lawn=5")

        node = f"--node={robot.namespace}/learner_node"
        assert ending(start("-m", "ocl3dss_ros", "call", "forget", node)) == (0, "forgot lawn\n")
        has_rows(user, "box")
        has_parameters("lawn", "", "")
        robot.click(GROUND)
        has_rows(user, "box", "lawn")

        user.presses("Forget lawn")
        user.presses("Forget")
        has_parameters("", "", "")
