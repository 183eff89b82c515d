"""What the public functions share where they are given a PyMC model in the place of data."""

import sys
from typing import Any

from em import InputError
from em.phrases import option


def is_model(given: Any) -> bool:
    """Without loading PyMC: if that has not been done, nothing is one of its models."""
    pymc = sys.modules.get("pymc")
    return pymc is not None and isinstance(given, pymc.Model)


def refuse_beside_a_model(stated: dict[str, Any]) -> None:
    for keyword, value in stated.items():
        if value is not None:
            raise InputError(f"{option(keyword)} does not go with a PyMC model, which states its own data and priors")


def refuse_without_a_model(stated: dict[str, Any]) -> None:
    for keyword, value in stated.items():
        if value is not None:
            raise InputError(f"{option(keyword)} goes with a PyMC model, in the place of the data")
