import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

START = """
import os, sys
from threading import Thread
from ocl3dss_ros.io.progress import steps, with_bar
"""
NESTED = """
for cloud in with_bar("ab", 2, "segmenting"):
    for tile in steps([cloud + "1", cloud + "2", cloud + "3"], "tiles"):
        sys.__stdout__.write(tile)
"""


def on_a_terminal(code):
    """What the code prints, and what it draws on standard error, without the control codes."""
    ours, theirs = pty.openpty()
    environment = {"PATH": os.defpath, "PYTHONPATH": os.pathsep.join(sys.path), "TERM": "xterm"}
    command, drawn = [sys.executable, "-c", START + code], b""
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=theirs, text=True
    ) as process:
        os.close(theirs)
        with suppress(OSError):  # It is how Linux says that the other end has closed.
            while chunk := os.read(ours, 1 << 16):
                drawn += chunk
        os.close(ours)
        printed = process.stdout.read()
    assert process.returncode == 0 and b"Traceback" not in drawn, drawn.decode()
    return printed, re.sub(r"\x1b\[[\d;?]*\w", "", drawn.decode())


def test_steps_get_one_bar_below_the_enclosing_one():
    printed, drawn = on_a_terminal(NESTED)
    assert printed == "a1a2a3b1b2b3"
    assert re.search(r"segmenting[^\r]*/2 *\r\ntiles[^\r]* 0/3", drawn)
    assert not re.search(r"tiles[^\r]*\r\ntiles", drawn)


def test_the_second_bar_advances_and_goes_when_its_loop_is_left():
    _, drawn = on_a_terminal("""
for cloud in with_bar("a", 1, "segmenting"):
    for tile in steps(range(5), "tiles"):
        if tile == 2:
            next(steps("xy", "inner"))  # A new bar draws all of them at once.
            break
    list(steps("xy", "later"))
""")
    assert re.search(r"tiles[^\r]* 2/5", drawn)
    assert re.search(r"segmenting[^\r]*\r\nlater", drawn)


def test_steps_show_nothing_alone_for_one_item_or_on_another_thread():
    printed, drawn = on_a_terminal("""
def run(items):
    sys.__stdout__.write("".join(steps(items, "tiles")))

run("ab")
for _ in with_bar([0], 1, "segmenting"):
    run("c")
    run("")
    (thread := Thread(target=run, args=["de"])).start()
    thread.join()
run("fg")
abandoned = with_bar([0, 1], 2, "segmenting")
next(abandoned)
(thread := Thread(target=abandoned.close)).start()
thread.join()
run("hi")
""")
    assert printed == "abcdefghi" and "segmenting" in drawn and "tiles" not in drawn


def test_nothing_is_drawn_into_a_pipe():
    command = [sys.executable, "-c", START + NESTED]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr.split()) == ("a1a2a3b1b2b3", [])
