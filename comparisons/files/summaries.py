"""Rows that sum up the others. Their numbers decide; a label only says how much of a coincidence is needed."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from comparisons.files.table import SAMPLE

END = 12  # rows at each end of a table in which a block of summaries may stand
UNLIKELY = 0.05  # the chance below which a match counts in a row that looks unlike the others
VERY_UNLIKELY = 1e-4  # the same for a row that looks like them, so that clean files are hardly ever asked about
FEWEST_TERMS = 8  # of a total that nothing labels as one
MOST_REPEATS = 200  # a label that occurs more often is a level
MOST_CELLS = 200_000  # in a larger table one ordinary-looking row moves no estimate, and is not worth the time

_ALL = r"\w*totale?s?|totaal|\w*gesamt|all$|overall|\w*[計计]"
STATISTICS: dict[str, tuple[str, Callable[[np.ndarray], Any]]] = {  # its labels, and its values by column
    "total": (rf"{_ALL}|sum|\w*summe|somme|suma", lambda x: np.nansum(x, 0)),
    "mean": (f"{_ALL}|mean|average|avg|mittelwert|durchschnitt|moyenne|平均", lambda x: np.nanmean(x, 0)),
    "standard deviation": (r"s\.?d|std|st\w*\.? ?(dev|abw)\w*|標準偏差", lambda x: _variances(x) ** 0.5),
    "variance": ("var|variance", lambda x: _variances(x)),
    "standard error": (r"s\.?e|sem|st\w*\.? ?err\w*", lambda x: (_variances(x) / np.isfinite(x).sum(0)) ** 0.5),
    "count": (f"{_ALL}|n|count|anzahl", lambda x: np.isfinite(x).sum(0)),
    "median or a quartile": ("median|q[13]|quartile|中央値", lambda x: np.nanquantile(x, [0.25, 0.5, 0.75], 0)),
    "least or greatest": ("min|minimum|max|maximum|最[小大]値?", lambda x: [np.nanmin(x, 0), np.nanmax(x, 0)]),
}
TELLING = ("total", "mean", "standard deviation", "variance", "standard error")  # ordinary rows often equal the rest
LABELS = {name: re.compile(rf"(?i:(\w+ )?({words})\b[^,]{{0,20}})") for name, (words, _) in STATISTICS.items()}
ANY_LABEL = re.compile("|".join(label.pattern for label in LABELS.values()))


class Match(NamedTuple):
    statistic: str
    chance: float  # that an ordinary row would match as well
    large: bool  # it is a total of many values, and far beyond each
    whole: bool  # every number of the row is accounted for


class Suspects(NamedTuple):
    """Rows that look unlike data."""

    labelled: dict[int, str]  # a cell names a statistic
    running: set[int]  # a number is the sum of those above
    odd: set[int]  # at an end, with a size, digits, kind of label or gap that no inner row has
    apart: set[int]  # at an end, beyond a gap


@np.errstate(all="ignore")
def find_summaries(
    columns: list[np.ndarray], positions: np.ndarray, keep: Collection[int]
) -> tuple[dict[int, str], dict[int, str]]:
    """The rows that surely are summaries and those that may be, each with what it would be."""
    numeric = [values for values in map(_numbers, columns) if 2 * np.isfinite(values).sum() >= len(values)]
    if not numeric or len(positions) < 3:
        return {}, {}
    x, kept = np.array(numeric).T, set(np.flatnonzero(np.isin(positions, list(keep))).tolist())
    suspects = _suspects(x, [column for column in columns if column.dtype == object], positions)
    # Summaries are of the data alone, so try which rows to set aside, and take the greatest coincidence.
    asides = sorted({tuple(sorted(set(trial) - kept)) for trial in _trials(x, suspects)}, key=len)
    outcomes = ((aside, _matches(x, aside, suspects)) for aside in asides)
    aside, matches = max(outcomes, key=lambda outcome: _surprise(outcome[1], suspects.labelled))
    sure, doubtful = _judge(x, matches, suspects)
    # A row that summaries leave out, or that stands between one and the table's end, is hardly data.
    others = {*aside} if sure or len(doubtful.keys() & aside) > 1 else set()
    for row in sure.keys() & suspects.odd:
        others.update(range(row) if 2 * row < len(x) else range(row, len(x)))
    doubtful = dict.fromkeys(others, "a summary, as the rows beside it are") | doubtful
    doubtful = {row: what for row, what in doubtful.items() if row not in sure and row not in kept}
    if doubtful:  # an unlabelled subtotal is not found again once the ones before it are skipped
        doubtful |= {row: sure[row] for row in sure if row not in suspects.labelled}
    return sure, doubtful


def _numbers(column: np.ndarray) -> np.ndarray:
    values = np.array([v if type(v) is float else None for v in column], float) if column.dtype == object else column
    return np.where(np.isinf(values), np.nan, values)


def _suspects(x: np.ndarray, words: list[np.ndarray], positions: np.ndarray) -> Suspects:
    labelled: dict[int, str] = {}
    reach = min(END, len(x) // 3)
    ends, inner = np.r_[:reach, len(x) - reach : len(x)], slice(reach, min(len(x) - reach, SAMPLE))
    unlike = (np.abs(x[ends]) > 2 * np.fmax.reduce(np.abs(x[reach:-reach]))).any(1)
    unlike |= (_steps(x[ends]) < _steps(x[inner]).min(0)).any(1)
    for column in words:
        tally, most = Counter(column), min(MOST_REPEATS, len(x) / 3)
        cells = tally if x.size <= MOST_CELLS else {*column[ends], *(cell for cell in tally if tally[cell] > 1)}
        labels = {cell for cell in cells if isinstance(cell, str) and tally[cell] <= most and ANY_LABEL.fullmatch(cell)}
        labelled |= {row: cell for row, cell in enumerate(column if labels else ()) if cell in labels}
        kinds = {c: (type(c), tally[c] > 1, bool(re.search(r"\d", str(c)))) for c in (*column[inner], *column[ends])}
        unlike |= [kinds[cell] not in set(map(kinds.get, column[inner])) for cell in column[ends]]
    gaps = np.flatnonzero(np.diff(positions) > np.diff(positions[inner]).max(initial=1))
    apart = {row for row in ends.tolist() for gap in gaps if row <= gap < reach or len(x) - reach <= gap + 1 <= row}
    marked = {*ends[unlike].tolist(), *apart, *labelled}
    odd = {row for inward in (ends[:reach], ends[::-1]) for row in takewhile(marked.__contains__, inward.tolist())}
    return Suspects(labelled, {row for column in x.T for row in _running_totals(column)}, odd, apart)


def _running_totals(column: np.ndarray) -> Iterator[int]:
    """The rows that equal the sum of three or more values since the last such row."""
    total, terms, largest = 0.0, 0, np.nanmax(np.abs(column))
    for row, value in enumerate(column):
        if terms >= 3 and total and math.isclose(value, total):
            yield row
            total, terms = 0.0, 0
        elif abs(total) > largest:
            return
        elif abs(value) > 0:
            total, terms = total + value, terms + 1


def _trials(x: np.ndarray, suspects: Suspects) -> list[Collection[int]]:
    """Sets of rows to set aside: the suspects, the outermost of them or all but one, and the table's ends."""
    labelled, running, odd, _ = suspects
    rows = sorted({*labelled, *running, *odd}, key=lambda row: (row not in labelled, min(row + 1.5, len(x) - row)))
    tails = [range(row, len(x)) for row in (len(x) - 1, len(x) - 2, *labelled) if row >= len(x) - END]
    ends = [range(1), *tails] if x.size <= MOST_CELLS else []
    some = [trial for i in range(END) for trial in (rows[:i], rows[:i] + rows[i + 1 :])]
    return [labelled, running, rows, *some, *ends, *([*rows, *end] for end in ends)]


def _matches(x: np.ndarray, aside: tuple[int, ...], suspects: Suspects) -> dict[int, Match]:
    """What each row set aside is of the others: of them all, or of the run just above or below it."""
    found, labels = {}, suspects.labelled
    edges, others = [-1, *aside, len(x)], np.delete(x, aside, 0) if aside else x
    for above, row, below in zip(edges, aside, edges[2:], strict=False):
        scopes = [run for run in (x[above + 1 : row], x[row + 1 : below]) if len(run) < len(others)]
        scopes += [others] if len(aside) <= END or min(row, len(x) - row) <= END else []
        named = [name for name, label in LABELS.items() if label.fullmatch(labels.get(row, ""))]
        statistics = named or (STATISTICS if row in suspects.odd else TELLING)
        if matches := [match for scope in scopes for match in _match(x[row], scope, statistics)]:
            found[row] = min(matches, key=lambda match: (not match.large, not match.whole, match.chance))
    # A label that recurs is a level, such as "average", unless most of its rows match well.
    good = Counter(labels.get(row) for row, m in found.items() if m.statistic == "total" or m.chance < UNLIKELY)
    levels = {label for label, times in Counter(labels.values()).items() if times > 1 and times >= 2 * good[label]}
    return {row: match for row, match in found.items() if labels.get(row) not in levels}


def _match(row: np.ndarray, others: np.ndarray, statistics: Collection[str]) -> list[Match]:
    """The statistics that some of the row's numbers equal, to within the rounding of the row and of the others."""
    if not (compared := np.isfinite(row) & (np.isfinite(others).sum(0) >= 2)).any():
        return []
    values, others = row[compared], others[:, compared]
    n, own, step = np.isfinite(others).sum(0), _steps(values), _steps(others[:SAMPLE]).min(0)
    spread, ties = 2 * np.nanstd(others, 0) + np.abs(values - np.nanmean(others, 0)), (others == values).sum(0) / n
    large = ((np.abs(others) > 0).sum(0) >= FEWEST_TERMS) & (np.abs(values) > 2 * np.nanmax(np.abs(others), 0))
    explained, found = ties == 1, []
    for name in (name for name in statistics if len(others) > 2 or name == "total"):
        gap = np.abs(np.atleast_2d(STATISTICS[name][1](others)) - values).min(0)
        rounding = np.where(step < 1, step, 0) * (np.sqrt(n) if name == "total" else 1 / n) + 1e-12 * np.abs(values)
        explained |= gap <= np.where(own < 1, own, step) / 2 + rounding
        if (equal := (gap <= own / 2 + rounding) & (values != 0)).any():
            each = np.maximum(ties, 1 / (1 + spread / (own + 2 * rounding)))[equal]
            chance = max(each.prod(), np.finfo(float).tiny) if name in TELLING else each.min()
            found.append((name, chance, name == "total" and bool(large[equal].any())))
    return [Match(*match, whole=bool(explained.all())) for match in found]


def _variances(x: np.ndarray) -> np.ndarray:
    return np.array([np.nanvar(x, 0), np.nanvar(x, 0, ddof=1)])


def _steps(x: np.ndarray) -> np.ndarray:
    """The unit of each number's last decimal, or 1 for a whole one. Digits beyond the twelfth are float noise."""
    units = 10.0 ** -np.arange(13)
    inexact = np.abs((x[..., None] / units).round() * units - x[..., None]) > 1e-14 * np.abs(x[..., None])
    return np.where(inexact.all(-1), 1e-12 * np.abs(x), units[inexact.argmin(-1)])


def _surprise(matches: dict[int, Match], labelled: Collection[int]) -> int:
    """How unlikely the matches are together, in whole nats. A label that names the right statistic adds to it."""
    return round(sum(-math.log(match.chance * (UNLIKELY if row in labelled else 1)) for row, match in matches.items()))


def _judge(x: np.ndarray, matches: dict[int, Match], suspects: Suspects) -> tuple[dict[int, str], dict[int, str]]:
    labelled, running, odd, _ = suspects
    sure: dict[int, str] = {}
    doubtful = dict.fromkeys(_strays(x, suspects, set(matches)), "a summary, though not of these rows")
    last = len(x) - 1
    subtotals = running if len(running) > 1 and max(running) >= last - 1 else ()
    for row, (statistic, chance, large, whole) in matches.items():
        small = not ((x[row] % 1 > 0) | (np.abs(x[row]) > 1 / UNLIKELY)).any()  # whole numbers that match too easily
        telling = statistic in TELLING and chance < UNLIKELY and row in odd and not small
        if row in labelled:
            certain, possible = statistic == "total" or telling, whole or chance < UNLIKELY
        else:
            certain = large and telling and row == last
            possible = whole and chance < (UNLIKELY if row in odd else VERY_UNLIKELY)
        if possible or large or row in subtotals:
            (sure if whole and certain else doubtful)[row] = f"the {statistic} of other rows"
    proven = set(map(labelled.get, sure))  # these vouch for a median beside them, or for each group's mean
    vouched = [row for row in matches if sure and row in labelled and (row in odd or labelled[row] in proven)]
    return {row: doubtful[row] for row in vouched if row in doubtful and matches[row].whole} | sure, doubtful


def _strays(x: np.ndarray, suspects: Suspects, matched: set[int]) -> set[int]:
    """Labelled rows that are doubtful even if they match nothing: beyond a gap, outsized totals, or a block."""
    labelled = suspects.labelled
    usual = np.fmax.reduce(np.abs(np.delete(x, list(labelled), 0)), initial=0)
    totals = {row for row in labelled if LABELS["total"].fullmatch(labelled[row]) and any(abs(x[row]) > 2 * usual)}
    times = Counter(labelled.values())
    block = {row for row in suspects.odd - matched if times[labelled.get(row, "")] == 1}
    return totals | (labelled.keys() & suspects.apart) | (block if len(block) > 1 else set())
