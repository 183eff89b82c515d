"""`bayes` cannot raise `em`'s error, which is the one that users catch."""

from collections.abc import Iterator
from contextlib import contextmanager

import bayes
from em import InputError


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except bayes.ModelError as error:
        raise InputError(str(error)) from None
