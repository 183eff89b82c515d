"""Rows that sum up the others. Their numbers decide; a label or a look only says how much coincidence is needed."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import product, takewhile
from typing import Any, NamedTuple

import numpy as np

from comparisons.files.table import SAMPLE

END = 12  # rows at each end that a block of summaries may fill
AFTER_GAP = 6  # the same beyond a blank row, which alone says less
FEW = 3  # rows at each end that are suspects however ordinary they look
LONG = 10_000  # rows among which an ordinary one moves no estimate, and is not worth the time
MOST_REPEATS = 200  # a label that occurs more often is a level, and more labels than this are names such as SE-104
FEWEST_TERMS = 8  # of a lone total that nothing labels as one
SMALL_COUNT = 50  # whole numbers below this are often the sum of their two neighbours
SURE = 0.01  # a match with a smaller chance proves its label right
UNLIKELY = 0.05  # one with a smaller chance is a doubt, in a row that stands out
VERY_UNLIKELY = 1e-4  # the same in any other row, so that clean files are hardly ever asked about
_FLOAT_NOISE = 1e-12  # relative, of a sum in a spreadsheet

_ALL = r"\w*totale?s?|totaal|\w*gesamt|all$|overall|\w*[計计]"
_MEAN = "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|平均"


class Statistic(NamedTuple):
    labels: str
    """A pattern of the words that name it."""
    values: Callable[[np.ndarray], Any]
    """By column, in each of its variants."""


STATISTICS = {
    "total": Statistic(rf"{_ALL}|sum|\w*summe|somme|suma", lambda x: np.nansum(x, 0)),
    "mean": Statistic(f"{_ALL}|{_MEAN}", lambda x: np.nanmean(x, 0)),
    "standard deviation": Statistic(r"s\.?d|std|st\w*\.? ?(dev|abw)\w*|標準偏差", lambda x: _deviations(x)),
    "variance": Statistic("var|variance", lambda x: _deviations(x) ** 2),
    "standard error": Statistic(r"s\.?e|sem|st\w*\.? ?err\w*", lambda x: _deviations(x) / np.isfinite(x).sum(0) ** 0.5),
    "count": Statistic(f"{_ALL}|n|count|anzahl", lambda x: np.isfinite(x).sum(0)),
    "median or a quartile": Statistic(
        "m[eé]dian[ae]?|q[13]|quartile|中央値", lambda x: np.nanquantile(x, [0.25, 0.5, 0.75], 0)
    ),
    "least or greatest": Statistic(
        "m([ií]n|[aá]x)(imum|imo)?|最[小大]値?", lambda x: [np.nanmin(x, 0), np.nanmax(x, 0)]
    ),
}
MOMENTS = ("total", "mean", "standard deviation", "variance", "standard error")  # ordinary rows often equal the rest
LABELS = {name: re.compile(rf"(?i:\s*(\w+ )?({words})\b[^,]{{0,20}})") for name, (words, _) in STATISTICS.items()}
ANY_LABEL = re.compile("|".join(label.pattern for label in LABELS.values()))


class Match(NamedTuple):
    statistic: str
    chance: float  # that an ordinary row would match as well
    left_out: list[int]  # if it sums up the table rather than a group: itself, and the other rows that are no data


@np.errstate(all="ignore")
def find_summaries(
    x: np.ndarray, words: list[np.ndarray], positions: np.ndarray, kept: set[int]
) -> tuple[dict[int, str], dict[int, str]]:
    """The rows of `x` that surely are summaries and those that may be, each with its statistic."""
    labels = _labels(words)
    apart = _beyond_a_gap(positions)
    last = len(x) - 1
    block = _end_blocks(x, words, {*labels, *apart}) - kept
    few = range(min(FEW, len(x) // 3) if len(x) < LONG else 0)
    suspects = {*labels, *block, *few, *(last - row for row in few)} - kept
    matches = {row: match for row in suspects if (match := _first_match(x, row, labels, block))}

    # A label that recurs is a level, such as "average", unless most of its rows match well.
    good = Counter(labels.get(row) for row, m in matches.items() if m.chance < UNLIKELY or m.statistic == "total")
    levels = {label for label, times in Counter(labels.values()).items() if times > 1 and times >= 2 * good[label]}
    matches = {row: match for row, match in matches.items() if labels.get(row) not in levels}

    totals = [row for row in labels if LABELS["total"].fullmatch(labels[row])]
    proven = {row for row, match in matches.items() if row in match.left_out and match.chance < SURE}
    sure = {row: matches[row].statistic for row in proven & block & labels.keys()}
    if last in block and _ends_in_total(x, words, fewest_terms=2 if last in totals else FEWEST_TERMS):
        sure[last] = "total"

    doubtful = {*matches, *(row for column in x.T for row in _totals(column))}
    doubtful |= {row for match in matches.values() for row in match.left_out}
    if totals:
        doubtful.update(np.compress(_outsized(x[totals], np.delete(x, totals, 0)).any(1), totals).tolist())
    unmatched = {row for row in block - matches.keys() if row in labels and labels[row] not in levels}
    doubtful |= unmatched if len(unmatched) > 1 else unmatched & apart
    return sure, {row: matches[row].statistic if row in matches else "summary" for row in doubtful - {*sure, *kept}}


def _labels(words: list[np.ndarray]) -> dict[int, str]:
    """The rows with a cell that names a statistic, or is the only word of its column to recur.

    In a long table, such a name is looked for near the ends.
    """
    labels: dict[int, str] = {}
    for column in words:
        cells = {*column[:LONG], *column[-LONG:]}
        names = {cell for cell in cells if isinstance(cell, str) and ANY_LABEL.fullmatch(cell)}
        (commonest, often), *others = Counter(column[:SAMPLE]).most_common()
        if isinstance(commonest, str) and often > 2 and all(times == 1 for _, times in others):
            names.add(commonest)
        if 0 < len(names) <= MOST_REPEATS:
            times = Counter(column)
            most = min(MOST_REPEATS, len(column) / 3)
            labels |= {row: cell for row, cell in enumerate(column) if cell in names and times[cell] <= most}
    return labels


def _beyond_a_gap(positions: np.ndarray) -> set[int]:
    """The rows near an end that are cut off by a wider gap than any between the inner rows."""
    n = len(positions)
    reach = min(AFTER_GAP, len(positions) // 3)
    steps = np.diff(positions)
    gaps = np.flatnonzero(steps > steps[reach : n - 1 - reach].max(initial=1)).tolist()
    return {row for gap in gaps for row in (range(gap + 1) if gap < reach else range(gap + 1, n))}


def _end_blocks(x: np.ndarray, words: list[np.ndarray], marked: set[int]) -> set[int]:
    """From each end inward, the rows that are marked or have a size, digits or kind of word that no inner row has."""
    reach = min(END, len(x) // 3)
    ends = np.r_[:reach, len(x) - reach : len(x)]
    inner = slice(reach, min(len(x) - reach, SAMPLE))
    unlike = (_outsized(x[ends], x[reach:-reach]) | (_last_digits(x[ends]) < _last_digits(x[inner]).min(0))).any(1)
    for column in words:
        times = Counter(column if len(column) < LONG else [*column[:LONG], *column[-END:]])
        kinds = {c: (type(c), times[c] > 1, bool(re.search(r"\d", str(c)))) for c in (*column[inner], *column[ends])}
        unlike |= [kinds[cell] not in set(map(kinds.get, column[inner])) for cell in column[ends]]
    marked = {*marked, *ends[unlike].tolist()}
    return {row for inward in (ends[:reach], ends[::-1]) for row in takewhile(marked.__contains__, inward.tolist())}


def _first_match(x: np.ndarray, row: int, labels: dict[int, str], block: set[int]) -> Match | None:
    """A statistic that the row equals, if that is unlikely enough for a row of its kind."""
    named = [name for name, label in LABELS.items() if label.fullmatch(labels.get(row, ""))]
    statistics = named or (STATISTICS if row in block else MOMENTS)
    if named:
        limit = 1.0
    elif row in block or row in labels:
        limit = UNLIKELY
    else:
        limit = VERY_UNLIKELY
    for others, left_out in _scopes(x, row, labels, block):
        chance, statistic = min(_chances(x[row], others, statistics, bool(named)), default=(1, ""))
        if chance < limit:
            return Match(statistic, chance, left_out)
    return None


def _scopes(x: np.ndarray, row: int, labels: dict[int, str], block: set[int]) -> Iterator[tuple[np.ndarray, list[int]]]:
    """What a row may sum up: the table less as little of its ends as will do, a run between labels, or the rest."""
    n = len(x)
    reach = min(END, len(x) // 3)
    cuts = {row, *block}
    if row in block and _outsized(x[row], x[reach:-reach]).any():
        cuts |= {0, n - 1}  # a total may leave out a mean at the far end that looks like data
    starts = [0, *(cut + 1 for cut in cuts if cut < reach)]
    stops = [n, *(cut for cut in cuts if cut >= n - reach)]
    for start, stop in sorted(product(starts, stops), key=lambda span: span[0] - span[1]):
        if not start <= row < stop:
            yield x[start:stop], [*range(start), *range(stop, n)]
    if row in labels:
        yield x[next((above + 1 for above in range(row - 1, -1, -1) if above in labels), 0) : row], []
        yield x[row + 1 : next((below for below in range(row + 1, n) if below in labels), n)], []
    if row in labels and len(labels) <= END:
        yield np.delete(x, row, 0), []


def _chances(row: np.ndarray, others: np.ndarray, names: Iterable[str], labelled: bool) -> Iterator[tuple[float, str]]:
    """The statistics that the row equals, to within its rounding and that of the others, each with its chance."""
    if not (compared := np.isfinite(row) & (np.isfinite(others).sum(0) >= 2)).any():
        return
    values = row[compared]
    others = others[:, compared]
    n = np.isfinite(others).sum(0)
    digit = _last_digits(values)
    their_digit = _last_digits(others[:SAMPLE]).min(0)
    spread = 2 * np.nanstd(others, 0) + np.abs(values - np.nanmean(others, 0))
    ties = (others == values).sum(0) / n
    for name in names:
        rounding = np.where(their_digit < 1, their_digit, 0) * (np.sqrt(n) if name == "total" else 1 / n)
        tolerance = digit / 2 + rounding + _FLOAT_NOISE * np.abs(values)
        equal = np.abs(np.atleast_2d(STATISTICS[name].values(others)) - values).min(0) <= tolerance
        if (equal & (values != 0)).any() and (len(others) > 2 or name == "total"):
            chances = np.maximum(ties, 2 * tolerance / (2 * tolerance + spread))[equal]
            chance = chances.prod() if name in MOMENTS else chances.min()
            if all(equal | (ties == 1)):
                yield chance, name
            elif labelled or name == "total":  # some of the columns say less
                yield chance / UNLIKELY, name


def _totals(column: np.ndarray) -> Iterator[int]:
    """The rows that sum up all the others, or else a group that lies above or below them."""
    if (abs(column) > 0).sum() > FEWEST_TERMS:
        halves = np.flatnonzero(np.isclose(2 * column, np.nansum(column), rtol=1e-9, atol=0))
        yield from halves[_outsized(column[halves], np.delete(column, halves))].tolist()
    yield from _running_totals(column)
    if len(upward := _running_totals(column[::-1])) > 1:
        yield from (len(column) - 1 - row for row in upward)


def _running_totals(column: np.ndarray) -> list[int]:
    """The rows that sum up the values since the last such row, if they go on to the end or are outsized."""
    rows = []
    total = 0.0
    terms = 0
    largest = np.nanmax(np.abs(column))
    fewest = 3 if largest < SMALL_COUNT and (column == column.round()).all() else 2
    for row, value in enumerate(column):
        if terms >= fewest and total and math.isclose(value, total):
            rows.append(row)
            total = 0.0
            terms = 0
        elif abs(total) > largest:
            break
        elif abs(value) > 0:
            total = total + value
            terms = terms + 1
    to_the_end = len(rows) > 1 and rows[-1] >= len(column) - 2  # a grand total may follow
    enough = len(rows) > 1 or (rows and rows[0] >= FEWEST_TERMS)
    return rows if to_the_end or (enough and _outsized(column[rows], np.delete(column, rows)).any()) else []


def _ends_in_total(x: np.ndarray, words: list[np.ndarray], fewest_terms: int) -> bool:
    """The last row has no word of the rows above it, and one of its numbers is the sum of enough of theirs."""
    familiar = any(isinstance(column[-1], str) and column[-1] and column[-1] in column[-SAMPLE:-1] for column in words)
    adds_up = np.isclose(x[-1], np.nansum(x[:-1], 0), rtol=1e-6, atol=0) & (abs(x[-1]) > np.fmax.reduce(abs(x[:-1])))
    return not familiar and any(adds_up & ((abs(x[:-1]) > 0).sum(0) >= fewest_terms))


def _outsized(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.abs(rows) > 2 * np.fmax.reduce(np.abs(others), initial=0)


def _deviations(x: np.ndarray) -> np.ndarray:
    return np.array([np.nanstd(x, 0), np.nanstd(x, 0, ddof=1)])


def _last_digits(x: np.ndarray) -> np.ndarray:
    """The unit of each number's last decimal, or 1 for a whole one. Digits beyond the twelfth are float noise."""
    units = 10.0 ** -np.arange(13)
    inexact = np.abs((x[..., None] / units).round() * units - x[..., None]) > 1e-14 * np.abs(x[..., None])
    return np.where(inexact.all(-1), _FLOAT_NOISE * np.abs(x), units[inexact.argmin(-1)])
