"""Learns from `points` and `labels`, and publishes `segmented`."""

import sys

from .following import follow_player
from .lockstep import LEARNER
from .process import run_node


def main() -> int:
    return run_node(LEARNER, follow_player)


if __name__ == "__main__":
    sys.exit(main())
