"""What the report's tables hold. Each comes with the open scores, and with the closed ones."""

from collections.abc import Mapping, Sequence

from .comparison import Comparison, Row, Spread, mean, spread
from .exports import Cell, Lines, Table
from .paper import PAPER, Figures, Verdict

_Entries = Sequence[tuple[Row, Sequence[Cell]]]
# The paper's forgetting divides by a class's first IoU, which may be next to nothing.
_FORGETTING_FLOOR = -100
_SIGNED_METRICS = ("backward transfer", "forward transfer", "forgetting measure")
_LARGEST_FALL = ["largest fall", "of"]


def tables_of(
    comparison: Comparison, verdicts: Mapping[str, Verdict], after: Sequence[int]
) -> dict[str, Table]:
    """A comparison's tables, by the names of their files."""
    statistics = comparison.first.statistics
    sizes: Lines = [[name, size.points, size.scenes] for name, size in statistics.items()]
    caption = f"Classes of the training split, on {comparison.title}"
    open_tables = _Tables(comparison, is_open=True, verdicts={}).all(after)
    closed_tables = _Tables(comparison, is_open=False, verdicts=verdicts).all(after)
    return {
        **{f"{name}_open": table for name, table in open_tables.items()},
        **closed_tables,
        "classes": Table(caption, ["class", "points", "scenes"], sizes),
    }


class _Tables:
    """The tables of one kind of score."""

    def __init__(
        self, comparison: Comparison, is_open: bool, verdicts: Mapping[str, Verdict]
    ) -> None:
        self._comparison = comparison
        self._is_open = is_open
        self._rows = comparison.rows_with(is_open)
        self._published = {name: verdict.published for name, verdict in verdicts.items()}
        self._final = "final open mIoU" if is_open else "final mIoU"

    def all(self, after: Sequence[int]) -> dict[str, Table]:
        tables = {
            "summary": self._summary(),
            "runs": self._runs(),
            "falls": self._falls(),
            "miou": self._miou(after),
            "iou": self._iou(),
            "forgetting": self._forgetting(),
            "metrics": self._metrics(),
            "cost": self._cost(),
        }
        if len(self._comparison.orders) > 1:
            tables["orders"] = self._orders()
        if self._comparison.has_old_classes:
            tables["old_new"] = self._old_new()
        return tables

    def _table(self, caption: str, headings: Sequence[str], entries: _Entries) -> Table:
        if self._is_open:
            columns = ["method", "inputs", *headings, "final closed mIoU"]
            lines = [
                [row.name, row.inputs, *cells, row._replace(is_open=False).final]
                for row, cells in entries
            ]
        else:  # A closed table starts with its figures, as the paper's do.
            columns = ["method", *headings, "inputs"]
            lines = [[row.name, *cells, row.inputs] for row, cells in entries]
        kind = "open scores" if self._is_open else "closed scores, as in the paper"
        caption = f"{caption}, on {self._comparison.title}: {kind}"
        return Table(caption, columns, lines, [row.settings for row, _ in entries])

    def _across_orders(self, what: str) -> str:
        """For a caption, the warning that a mean is over unlike classes."""
        is_mixed = any(len({run.order for run in row.runs}) > 1 for row in self._rows)
        return f" (each order has other {what})" if is_mixed else ""

    def _summary(self) -> Table:
        entries = []
        for row in self._rows:
            lowest = Spread(row.final.lowest) if row.final else None
            # A row is ranked by its open score if it has one.
            rank = self._comparison.rank_of(row.name) if row.has_open == self._is_open else None
            entries.append((row, [rank, len(row.runs), row.final, lowest, *_largest_fall(row)]))
        headings = ["rank", "runs", self._final, "lowest run", *_LARGEST_FALL]
        return self._table("Final mIoU (%), and the largest fall in any run", headings, entries)

    def _runs(self) -> Table:
        entries = []
        for row in self._rows:
            for run in row.runs:
                alone = row._replace(runs=[run])
                entries.append((alone, [run.order, run.seed, alone.final, *_largest_fall(alone)]))
        headings = ["order", "seed", self._final, *_LARGEST_FALL]
        table = self._table("Each run", headings, entries)
        return table._replace(runs=[row.runs[0] for row, _ in entries])

    def _falls(self) -> Table:
        lost = [{fall.name: Spread(fall.points) for fall in row.falls} for row in self._rows]
        domains = sorted(set().union(*lost) - set(self._comparison.classes))
        names = [*domains, *self._comparison.classes]
        entries = [
            (row, [*map(falls.get, names), row.final])
            for row, falls in zip(self._rows, lost, strict=True)
        ]
        caption = "Fall (IoU points) from the best score to the final one, in the worst run"
        return self._table(caption, [*names, self._final], entries)

    def _miou(self, after: Sequence[int]) -> Table:
        comparison = self._comparison
        paper = PAPER.get(comparison.first.settings["dataset"])
        usual = paper.after if paper else (3, 5, 10)
        chosen = {*(after or usual), *(run.steps[-1] for run in comparison.runs)}
        steps = [step for step in comparison.steps if step in chosen]
        entries: list[tuple[Row, list[Cell]]] = []
        for row in self._rows:
            entries.append((row, [len(row.runs), *map(row.curve().get, steps)]))
            if published := self._published.get(row.name):
                theirs = _published_cells(usual, published.miou, steps)
                entries.append((_published_row(row, published.table), [None, *theirs]))
        prefix = "open after" if self._is_open else "after"
        headings = ["runs", *(f"{prefix} {step}" for step in steps)]
        aside = self._across_orders("classes until the end")
        return self._table(
            f"mIoU (%) after a number of {comparison.unit}{aside}", headings, entries
        )

    def _iou(self) -> Table:
        classes = self._comparison.classes
        entries = []
        for row in self._rows:
            finals = [scores.final_iou for scores in row.scores]
            cells = [spread(final.get(name) for final in finals) for name in classes]
            entries.append((row, [*cells, row.final]))
        return self._table("Final IoU (%) by class", [*classes, self._final], entries)

    def _old_new(self) -> Table:
        entries = []
        for row in self._rows:
            runs = []
            for scores in row.scores:
                final = scores.final_iou
                old = self._comparison.old_classes(scores.run)
                runs.append(
                    [
                        mean(iou for name, iou in final.items() if name in old),
                        mean(iou for name, iou in final.items() if old and name not in old),
                        scores.miou[-1],
                        mean(scores.mean_iou(new=False)),
                        mean(scores.mean_iou(new=True)[1:]),
                    ]
                )
            entries.append((row, [spread(values) for values in zip(*runs, strict=True)]))
        headings = ["old (first task)", "new (later tasks)", self._final]
        headings += ["earlier (mean over tasks)", "just learned (mean over tasks)"]
        aside = self._across_orders("old classes")
        return self._table(f"Mean IoU (%) of old and new classes{aside}", headings, entries)

    def _forgetting(self) -> Table:
        classes = self._comparison.classes
        entries: list[tuple[Row, list[Cell]]] = []
        for row in self._rows:
            lost = [spread(each.forgetting.get(name) for each in row.scores) for name in classes]
            entries.append((row, [*lost, row.final]))
            published = self._published.get(row.name)
            if published and published.forgetting:
                theirs = _published_cells(row.runs[0].classes, published.forgetting, classes)
                entries.append((_published_row(row, 7), [*theirs, spread(published.miou[-1:])]))
        unit = "IoU points" if self._is_open else "% of the IoU when learned, as in table 7"
        table = self._table(f"Forgetting ({unit}) by class", [*classes, self._final], entries)
        # Beside the paper's own figures, which run to -1467, ours are given in full too.
        is_alone = len(entries) == len(self._rows)
        floor = _FORGETTING_FLOOR if is_alone and not self._is_open else None
        return table._replace(floor=floor, signed=classes)

    def _metrics(self) -> Table:
        every = [scores.metrics for row in self._rows for scores in row.scores]
        known = dict.fromkeys(name for metrics in every for name in metrics)
        names = [name for name in known if any(each.get(name) is not None for each in every)]
        entries = []
        for row in self._rows:
            means = [spread(scores.metrics.get(name) for scores in row.scores) for name in names]
            # In each metric, the gains of some tasks offset the losses of others.
            falls = [fall.points for scores in row.scores for fall in scores.task_falls]
            entries.append((row, [*means, spread([max(falls, default=None)])]))
        headings = [*(name.replace("_", " ") for name in names), "largest fall of a task"]
        aside = "" if self._is_open else " without the points of classes still to come"
        table = self._table(f"Continual learning metrics (%){aside}", headings, entries)
        return table._replace(signed=_SIGNED_METRICS)

    def _cost(self) -> Table:
        entries = [(row, [row.final, row.megabytes, row.seconds]) for row in self._rows]
        headings = [self._final, "memory (MB)", "time (s)"]
        return self._table("Accuracy, memory and time", headings, entries)

    def _orders(self) -> Table:
        orders = self._comparison.orders
        entries = [(row, [row.in_order(each).final for each in orders]) for row in self._rows]
        return self._table("Final mIoU (%) in each order", orders, entries)


def _largest_fall(row: Row) -> list[Cell]:
    """Its size, and the class that fell if any did."""
    if not (falls := row.falls):
        return [None, ""]
    return [Spread(falls[0].points), falls[0].name if falls[0].is_loss else ""]


def _published_row(row: Row, number: int) -> Row:
    return row._replace(name=f"{row.name} (published, table {number})")


def _published_cells(
    keys: Sequence[object], figures: Figures, wanted: Sequence[object]
) -> list[Cell]:
    found = dict(zip(keys, figures, strict=False))
    return [spread([found.get(key)]) for key in wanted]
