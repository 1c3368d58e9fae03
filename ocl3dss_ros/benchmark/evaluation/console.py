"""What a benchmark shows in the terminal: a progress bar, a line for each task, a table."""

from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

from ..protocol import Plan, Step


def headline(scores: dict[str, Any]) -> str:
    """The last mIoU of either kind, as text."""
    text = "open mIoU {}, closed mIoU {}".format(*_final_mious(scores))
    return f"{text}, pre-trained" if scores.get("pretrained") else text


def show_finished(results: dict[str, Any], output: Path) -> None:
    """Print the table of a run that was finished earlier."""
    console = _console()
    console.print(f"This run is finished. To repeat it, delete {output}", soft_wrap=True)
    _print_summary(console, results, output)


def _figure(value: float | None) -> str:
    # Adding zero turns -0.0 into 0.0.
    return "-" if value is None else f"{round(value, 1) + 0:.1f}"


def _final_mious(scores: dict[str, Any]) -> tuple[str, str]:
    return _figure(scores["miou_open"][-1]), _figure(scores["miou"][-1])


def _console(quiet: bool = False) -> Console:
    return Console(quiet=quiet, markup=False, highlight=False, emoji=False)


def _print_summary(console: Console, results: dict[str, Any], output: Path) -> None:
    from ...reports import what_it_forgot  # Plotly is slow to import.

    title = "{strategy} on {dataset}".format(**results["settings"])
    if results["synthetic"]:
        title += " (synthetic)"
    if results["pretrained"]:
        title += ", pre-trained"
    headings = ["open IoU\nwhen learned", "final\nopen IoU", "forgetting\n(points)"]
    headings += ["closed IoU\nwhen learned", "final\nclosed IoU"]
    table = Table(
        "class",
        *(Column(heading, justify="right") for heading in headings),
        title=title,
        caption="Open scores allow the answer unknown. Closed ones, as in the paper, do not.",
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
    )
    for column, name in enumerate(results["classes"]):
        task = next(i for i, task in enumerate(results["tasks"]) if name in task["classes"])
        scores = [results["iou_open"][task][column], results["iou_open"][-1][column]]
        scores.append(results["forgetting_open"][name])
        scores += [results["iou"][task][column], results["iou"][-1][column]]
        table.add_row(name, *map(_figure, scores))
    open_miou, closed_miou = _final_mious(results)
    table.add_row("mIoU", "", open_miou, "", "", closed_miou, style="bold")
    console.print(table)
    console.print(what_it_forgot(output, results), soft_wrap=True)
    if "anytime" in results:
        metrics = results["metrics_open"]
        console.print(
            f"Average anytime accuracy {_figure(metrics['average_anytime_accuracy'])}, "
            f"worst-case accuracy {_figure(metrics['worst_case_accuracy'])}"
        )
    console.print(f"Results: {output / 'results.json'}", soft_wrap=True)
    console.print(f"Report:  {output / 'report.html'}", soft_wrap=True)


class Display:
    """A run's progress bar and table. As a context manager, it gives the cursor back."""

    def __init__(self, plan: Plan, quiet: bool = False) -> None:
        self._plan = plan
        self._console = _console(quiet)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.completed}/{task.total} clouds, {task.fields[rate]:.1f}/s,"),
            TimeRemainingColumn(),
            "left",
            console=self._console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=300,
            disable=quiet or not self._console.is_terminal,
        )
        self._clouds = self._bar.add_task(
            "starting", total=plan.training_clouds + plan.validation_clouds, rate=0.0
        )

    def __enter__(self) -> "Display":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def resumed(self, tasks: int, clouds: int) -> None:
        self._console.print(f"Going on after {self._name(tasks - 1)}", soft_wrap=True)
        self._bar.reset(self._clouds, completed=clouds, rate=0.0)

    def follow(self, step: Step) -> None:
        if step.kind in ("train", "validate"):
            doing = "learning" if step.kind == "train" else "scoring"
            text = f"{self._name(max(step.task, 0))}: {doing}"
            rate = self._bar.tasks[0].speed or 0.0
            self._bar.update(self._clouds, advance=1, description=text, rate=rate)

    def task_scored(self, task: int, scores: dict[str, Any]) -> None:
        line = f"{self._name(task)}: {headline(scores)}"
        bar = self._bar.tasks[0]
        if self._bar.disable and bar.speed and bar.time_remaining:
            line += f" ({bar.speed:.1f} clouds/s, {bar.time_remaining:.0f} s left)"
        self._console.print(line, soft_wrap=True)

    def summary(self, results: dict[str, Any], output: Path) -> None:
        self._stop()
        _print_summary(self._console, results, output)

    def _stop(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _name(self, task: int) -> str:
        name = self._plan.tasks[task].name
        short = name if len(name) <= 30 else f"{name[:27]}..."
        return f"task {task + 1}/{len(self._plan.tasks)} {short}"
