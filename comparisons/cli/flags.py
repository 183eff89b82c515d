"""Python's keywords as the command's flags, for the messages that name an option."""

import re
import shlex

_RENAMED = {
    "fixed": "--fix",
    "groups": "--group",
    "k": "-k",
    "ks": "-k",
    "most_rounds": "--rounds",
    "priors": "--prior",
    "to_csv": "--csv",
    "to_dict": "--json",
    "to_html": "--html",
    "variables": "--vars",
    "x": "FILE",
}
_WHEN_FALSE = {"accelerate": "--plain", "posterior": "--no-posterior"}


def as_flag(keyword: str, value: object = None) -> str:
    """The option as it would be typed in a shell."""
    if value is False and keyword in _WHEN_FALSE:
        return _WHEN_FALSE[keyword]
    flag = _RENAMED.get(keyword, f"--{keyword.replace('_', '-')}")
    if value is None or value is True:
        return flag
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    lone_mark = re.fullmatch(r"[.,]", text)  # unquoted, it would read as the sentence's own
    return f"{flag} '{text}'" if lone_mark else f"{flag} {shlex.quote(text)}"
