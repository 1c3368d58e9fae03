"""Train the pretrained network. The defaults make the weights that the package ships.

python -m ocl3dss_ros.pretraining OUTPUT [--seed N] [--examples N] [--steps N] [--threads N]
"""

import pickle
import sys
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from ..errors import InputError
from ..features.pretrained.weights import write_weights
from ..io.files import require_writable
from ..io.progress import with_bar
from ..native.threads import keep_freed_memory
from .examples import WorldExample, world_example
from .training import Weights, first_weights, train

_SUMMARY = "Train the pretrained network on the synthetic worlds."


def pretrained(seed: int, examples: int, steps: int, threads: int, folder: Path) -> Weights:
    """The trained weights. The examples wait in the folder, at about 2 MB each."""

    def store(number: int) -> None:
        (folder / str(number)).write_bytes(pickle.dumps(world_example(seed, number)))

    def example_at(number: int) -> WorldExample:
        return pickle.loads((folder / str(number)).read_bytes())

    with ThreadPoolExecutor(threads) as pool:
        list(with_bar(pool.map(store, range(examples)), examples, "scanning"))
    weights = first_weights(example_at(0), seed)
    list(with_bar(train(weights, example_at, examples, steps, seed, threads), steps, "training"))
    return weights


def _parsed(arguments: list[str] | None) -> Namespace:
    parser = ArgumentParser("python -m ocl3dss_ros.pretraining", description=_SUMMARY)
    parser.add_argument("output", type=Path, help="the file of weights to write")
    for name, default in {"seed": 0, "examples": 6000, "steps": 40_000, "threads": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    given = parser.parse_args(arguments)
    if given.seed < 0 or min(given.examples, given.steps, given.threads) < 1:
        parser.error("--examples, --steps and --threads must be 1 or more, and --seed 0 or more")
    return given


def main(arguments: list[str] | None = None) -> None:
    """Train the network, and write its weights."""
    given = _parsed(arguments)
    keep_freed_memory()
    try:
        require_writable("output", given.output)
        with TemporaryDirectory() as folder, threadpool_limits(1):
            counts = given.examples, given.steps, given.threads
            write_weights(given.output, pretrained(given.seed, *counts, Path(folder)))
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
