"""The benchmark in one process. The ROS nodes drive the same stream, driver and evaluator."""

import logging
from typing import Any

from ..errors import InputError
from ..io.checkpoint import require_replaceable
from ..io.files import require_writable
from ..io.results import read_results
from ..methods import require_torch
from ..native.threads import share_one_heap
from ..plugins import check_options
from ..settings import Settings
from ..settings.unused import unused_by_benchmark, warnings_for
from .driver import Driver
from .evaluation.console import Display, show_finished
from .evaluation.evaluator import Evaluator
from .evaluation.tensorboard import require_tensorboard
from .folder import RunFolder
from .protocol import Stream, open_stream
from .protocol.stream import read_ahead

logger = logging.getLogger(__name__)


def check(settings: Settings) -> tuple[Stream, RunFolder]:
    """Refuse bad data, paths or plug-ins before any training. Returns the stream and folder."""
    if settings.start_from:
        raise InputError("start_from: the benchmark's protocol starts from nothing: leave it out")
    if settings.backbone == "pretrained" and settings.dataset != "none":
        raise InputError("backbone: the benchmark's protocol allows no pre-training: use geometric")
    require_torch(settings.strategy, settings.backbone)
    check_options(settings)
    if settings.backbone_weights:
        from ..networks.weights import read_weights  # It imports torch.

        read_weights(settings)
    if settings.tensorboard:
        require_tensorboard()
    stream = open_stream(settings)
    folder = RunFolder(settings, stream.fingerprint)
    is_finished = folder.is_finished()
    if not is_finished:
        folder.require_no_foreign_files()
    is_begun = is_finished or folder.tasks_done()
    if settings.checkpoint:
        require_writable("checkpoint", settings.checkpoint)
        require_replaceable(settings.checkpoint)
        if not is_begun and settings.checkpoint.is_file():
            raise InputError(
                f"checkpoint: {settings.checkpoint} exists, and a benchmark starts from nothing "
                "and would replace it: give another file, or delete that one"
            )
    return stream, folder


def warn_of_unused(settings: Settings) -> None:
    """Log a warning for each given setting that has no effect on a benchmark."""
    values = settings.resolved()
    for warning in warnings_for(values, unused_by_benchmark(values)).values():
        logger.warning(warning)


def finished_results(settings: Settings, quiet: bool = False) -> dict[str, Any] | None:
    """The results of this run, if its folder holds them already."""
    folder = RunFolder(settings)
    if not folder.is_finished():
        return None
    results = read_results(folder.path)
    if not quiet:
        show_finished(results, folder.path)
    return results


def run(settings: Settings, quiet: bool = True) -> dict[str, Any]:
    """Run, or go on after the last finished task. Returns what results.json holds."""
    share_one_heap()
    stream, folder = check(settings)
    warn_of_unused(settings)
    with folder.claimed():
        if results := finished_results(settings, quiet):
            return results
        done = folder.tasks_done()
        driver = Driver(settings, done)
        with Display(stream.plan, quiet) as display:
            evaluator = Evaluator(settings, stream.plan, display, done)
            for event in read_ahead(stream.events(done)):
                visible = event if event.step.kind == "train" else event._replace(labels=None)
                if prediction := driver.follow(visible):
                    evaluator.follow(event, prediction.labels, prediction._unknown)
                else:
                    evaluator.follow(event)
            return evaluator.finish(**driver.finish())
