"""Which entry of which parameter a column of a history holds: `weights1`, `means_2_1`, `log_sd.2` or `mu1[2]`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from em import Model

_INDEX = re.compile(r"[\[_.]?(\d+(?:[,_.] ?\d+)*)?[\].]?")
_STEM = re.compile(rf"(.+?){_INDEX.pattern}")


@dataclass(frozen=True)
class Place:
    name: str
    index: tuple[int, ...]
    """The component, then the entry; a lone component may have none."""


def places(columns: Collection[str], n_axes: Mapping[str, int]) -> dict[str, Place]:
    """Of the columns that hold a parameter. `n_axes` has the number of each one's axes.

    A name may end in digits, so that `mu1` can be the first component's `mu` or a lone component's `mu1`. It is the
    latter only if no column needs an index. Beyond that a name's own capitals count, then having an index for each of
    its axes, then the longer name.
    """
    readings = {column: found for column in columns if (found := _readings(column, n_axes))}
    lone_component = all(any(not place.index for place in found) for found in readings.values())

    def best(column: str) -> Place:
        def merits(place: Place) -> tuple[bool, bool, int]:
            suits_axes = len(place.index) == (0 if lone_component else n_axes[place.name])
            return column.startswith(place.name), suits_axes, len(place.name)

        return max(readings[column], key=merits)

    return {column: best(column) for column in readings}


def stem(column: str) -> str:
    """A column's name without any index, to compare with the parameters' names."""
    found = _STEM.fullmatch(column.lower())
    return found[1] if found else column


def axes_by_name(model: Model) -> dict[str, int]:
    n_axes = {}
    for parameter in model.layout:
        for name in (parameter.name, *model.family.other_names.get(parameter.name, ())):
            n_axes[name] = 1 + len(parameter.shape)
    return n_axes


def _readings(column: str, n_axes: Mapping[str, int]) -> list[Place]:
    """A scalar takes no index, so `s2` beside it is another column."""
    places = [
        Place(name, tuple(map(int, re.findall(r"\d+", index[0]))))
        for name in n_axes
        if column[: len(name)].lower() == name.lower() and (index := _INDEX.fullmatch(column, len(name)))
    ]
    return [place for place in places if n_axes[place.name] or not place.index]
