"""Kill a learner at random moments of saving. Its checkpoint must load, as the old or the new."""

import os
import signal
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

import numpy as np

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.datasets import open_dataset

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills = parser.parse_args().kills
    settings = Settings(threads=1)
    street = open_dataset(settings)
    old, new = Learner(settings), Learner(settings)
    old.learn(*street.read(street.train[0]))
    new.learn(*street.read(street.train[1]))
    scan = street.read(street.val[0])[0][::20]
    names = {old.predict(scan).confidence.tobytes(): "old"}
    names[new.predict(scan).confidence.tobytes()] = "new"
    found = Counter()
    for share in np.random.default_rng(0).uniform(0, 1.5, kills):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "saved")
            old.save(path)
            start = time.perf_counter()
            old.save(path)
            duration = time.perf_counter() - start
            if (child := os.fork()) == 0:
                try:
                    while True:
                        new.save(path)
                finally:
                    os._exit(1)
            time.sleep(share * duration)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            found[names[Learner.load(path).predict(scan).confidence.tobytes()]] += 1
            found["left a partial file beside it"] += len(os.listdir(folder)) > 1
    print(f"{kills} kills, all loaded:", dict(found))
