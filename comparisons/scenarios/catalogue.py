"""Each scenario is data, a model and options: nothing else knows a scenario by name."""

from dataclasses import dataclass, field
from importlib.resources import as_file, files
from typing import Any

from comparisons.files.reading import read_table
from em import Binomial, Family, Gaussian, Multinomial, unknown


@dataclass(frozen=True)
class Scenario:
    """`comparisons.compare(s.x, s.family, s.k, **s.options)` runs it."""

    story: str
    data: dict[str, list] | str
    """Columns, or the name of a bundled file."""
    family: Family
    k: int
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def x(self) -> dict[str, Any]:
        if not isinstance(self.data, str):
            return self.data
        with as_file(files(__package__) / self.data) as path:
            return dict(read_table(path).columns)


_BALLS = {"ball": ["red", "blue", "red", "red", "blue", "blue", "blue"]}
_HALVES = {"weights": [0.5, 0.5]}
_TO_THE_LIMIT = {"accelerate": False, "tol": 1e-14}
_BAGS = _TO_THE_LIMIT | {"start": _HALVES | {"p": [0.8, 0.3]}, "order_by": "-p"}

SCENARIOS = {
    "bag-equal": Scenario(
        "Two bags, each picked half the time; one ball a trial. Bag 1 is the redder.",
        _BALLS,
        Binomial(success="red"),
        2,
        _BAGS | {"fixed": _HALVES},
    ),
    "bag-unknown": Scenario(
        "Two bags, picked with unknown chances; one ball a trial. Bag 1 is the redder.",
        _BALLS,
        Binomial(success="red"),
        2,
        _BAGS,
    ),
    "bag-handful": Scenario(
        "Two bags, each picked half the time; ten draws a trial (the coins of Do and Batzoglou, 2008).",
        {"red": [5, 9, 8, 4, 7]},
        Binomial(10),
        2,
        _BAGS | {"start": {"p": [0.6, 0.5]}, "fixed": _HALVES},
    ),
    "marbles": Scenario(
        "400 simulated handfuls of marbles in four colours, each from one of three bags.",
        "marbles.csv",
        Multinomial(),
        3,
    ),
    "scores": Scenario(
        "Six test scores from two groups. With so few rows the prior matters.",
        {"score": [52, 48, 91, 87, 55, 93]},
        Gaussian(),
        2,
        _TO_THE_LIMIT | {"start": _HALVES | {"means": [50, 90], "variances": [100, 100]}},
    ),
    "two-normals": Scenario(
        "1,000 draws from 0.3 N(-5, variance 1) + 0.7 N(5, variance 16), by plain EM from equal means.",
        "two_normals.csv",
        Gaussian(),
        2,
        {
            "start": _HALVES | {"means": [-1, -1], "variances": [1, 2]},
            "accelerate": False,
            "tol": 1e-3,
            "truth": {"weights": [0.3, 0.7], "means": [-5, 5], "variances": [1, 16]},
        },
    ),
    "faithful": Scenario(
        "Old Faithful: 272 eruptions and the waits between them, in minutes (Azzalini and Bowman, 1990).",
        "faithful.csv",
        Gaussian(),
        2,
    ),
}
FIRST_LOOK = ("bag-equal", "faithful")


def scenario(name: str) -> Scenario:
    """A built-in example by name."""
    own = "faithful" if name == "old-faithful" else name
    if own not in SCENARIOS:
        raise unknown("scenario", name, SCENARIOS)
    return SCENARIOS[own]
