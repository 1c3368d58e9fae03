"""The sentences that open a report: which method is best, and what it forgot."""

from collections.abc import Iterator, Sequence

from .comparison import Comparison, Row, Spread
from .exports import as_text
from .row_names import as_typed
from .runs import Fall

_MAX_NAMED = 3  # Rows or classes that one sentence lists.
_NOTABLE_FALL = 1.0  # IoU points. Beside the largest fall, smaller ones are left to the table.

_Scored = tuple[Row, Spread]


def findings(comparisons: Sequence[Comparison], unfinished: int = 0) -> list[str]:
    """A paragraph for each group of rows that can be ranked, and those that qualify them."""
    groups = sum(len(comparison.rankings) or 1 for comparison in comparisons)
    paragraphs = []
    if groups > 1:
        paragraphs.append(
            f"No method is best of all: the runs fall into {groups} groups that differ in their "
            "data, protocol or kind of scores, and each is ranked on its own."
        )
    for number, comparison in enumerate(comparisons, 1):
        data = [f"in section {number}, on {comparison.title}"] if len(comparisons) > 1 else []
        for ranking in comparison.rankings:
            terms = [*data, *_terms(ranking, comparison.rankings)]
            paragraphs.append(_labelled(terms, _ranking(ranking)))
        joints = [row._replace(is_open=row.has_open) for row in comparison.rows if row.is_joint]
        if joints:
            paragraphs.append(_labelled(data, _upper_bound(joints)))
    if unfinished:
        runs = f"{unfinished} run{'s' * (unfinished > 1)}"
        paragraphs[0] = f"Of the runs that finished: {paragraphs[0]}"
        paragraphs.append(f"{runs} failed or did not finish, and could change this result.")
    return paragraphs


def forgot(row: Row) -> str:
    """A clause on what a row forgot, which follows its name."""
    if all(len(run.tasks) == 1 for run in row.runs):
        return "had a single task, and so nothing to forget"
    falls = [fall for fall in row.falls if fall.is_loss]
    if not falls:
        return f"ended with every class at its best {_kind(row)} IoU"
    largest, *others = falls
    where = f", in {largest.run.label}" if len(row.runs) > 1 else ""
    course = f"from {largest.best:.1f} to {largest.final:.1f}{where}"
    size = f"{largest.points:.1f} points of {_kind(row)} IoU"
    clause = f"forgot {size} on {_quoted(largest.name)} ({course})"
    if notable := [_lost(fall) for fall in others if fall.points >= _NOTABLE_FALL]:
        clause += f", as well as {'up to ' if where else ''}{_listed(notable, 'less on {} more')}"
    return clause


def _ranking(rows: Sequence[Row]) -> str:
    scored = [(row, final) for row in rows if (final := row.final)]
    if not scored:
        names = _listed([_quoted(row.name) for row in rows])
        return f"There is no score for {names}: no validation point is of a class learned."
    (best, score), *others = scored
    name = _quoted(best.name)
    measure = f"final {_kind(best)} mIoU"
    if not others:
        return (
            f"{name} has no rival here. Its {measure} is {as_text(score)}, and it {forgot(best)}."
        )
    tied = [row for row, final in scored if round(final.mean, 1) == round(score.mean, 1)]
    if len(tied) > 1:
        names = _listed([_quoted(row.name) for row in tied])
        return _with_losses(f"{names} tie for the best {measure}, {score.mean:.1f}.", tied)
    if close := [(row, final) for row, final in others if _overlap(score, final)]:
        lead = (
            f"No method is clearly best: {name} has the highest {measure}, {as_text(score)}, but "
            f"its lead over {_listed([*map(_at, close)])} is within the spread of their runs."
        )
        return _with_losses(lead, [best, *(row for row, _ in close)])
    lead = (
        f"{name} scores best, with a {measure} of {as_text(score)} ahead of {_at(others[0])}, "
        f"and it {forgot(best)}."
    )
    return " ".join([lead, *_doubts(best, others[0][0])])


def _overlap(upper: Spread, lower: Spread) -> bool:
    """Whether the runs of two rows overlap, or their standard deviations do."""
    deviations = (upper.deviation or 0) + (lower.deviation or 0)
    return upper.lowest <= lower.highest or upper.mean - lower.mean <= deviations


def _doubts(best: Row, second: Row) -> Iterator[str]:
    if best.draws != second.draws:
        yield "The two did not have the same seeds and orders."
    if min(len(best.runs), len(second.runs)) == 1:
        yield "A single run cannot show how much of that lead is chance."


def _with_losses(lead: str, rows: Sequence[Row]) -> str:
    return " ".join([lead, *(f"{_quoted(row.name)} {forgot(row)}." for row in rows[:_MAX_NAMED])])


def _upper_bound(rows: Sequence[Row]) -> str:
    scores = [
        f"{_quoted(row.name)} has a final {_kind(row)} mIoU of {as_text(row.final)}"
        for row in rows
        if row.final
    ]
    reason = "Joint training is a reference and is not ranked, as it learns all classes at once"
    return f"{reason}: {_listed(scores)}." if scores else f"{reason}."


def _terms(ranking: Sequence[Row], rankings: Sequence[Sequence[Row]]) -> Iterator[str]:
    """What sets one group of a section apart from its others."""
    run = ranking[0].runs[0]
    others = [rows[0].runs[0] for rows in rankings]
    settings = [
        f"{name}={as_typed(value)}"
        for name, value in run.protocol.items()
        if any(other.protocol[name] != value for other in others)
    ]
    if settings:
        yield f"with {' and '.join(settings)}"
    if any(set(other.classes) != set(run.classes) for other in others):
        yield f"after learning {_listed([*map(_quoted, run.classes)])}"
    if any(rows[0].is_open != ranking[0].is_open for rows in rankings):
        yield f"{'with' if ranking[0].is_open else 'without'} open scores"


def _labelled(terms: Sequence[str], text: str) -> str:
    label = ", ".join(terms)
    return f"{label[0].upper()}{label[1:]}: {text}" if label else text


def _kind(row: Row) -> str:
    return "open" if row.is_open else "closed"


def _at(scored: _Scored) -> str:
    row, final = scored
    return f"{_quoted(row.name)} ({as_text(final)})"


def _lost(fall: Fall) -> str:
    return f"{fall.points:.1f} on {_quoted(fall.name)}"


def _quoted(name: str) -> str:
    """A name, in quotes if its own commas would break up a sentence."""
    return f'"{name}"' if "," in name else name


def _listed(items: Sequence[str], rest: str = "{} more") -> str:
    if len(items) > _MAX_NAMED + 1:
        items = [*items[:_MAX_NAMED], rest.format(len(items) - _MAX_NAMED)]
    *firsts, last = items
    return f"{', '.join(firsts)} and {last}" if firsts else last
