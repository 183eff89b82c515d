"""Writing a file whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_whole(path: Path) -> Iterator[Path]:
    """Yield a temporary path of the same name, whose file replaces `path` only if the block succeeds."""
    stream, target = is_stream(path), path.resolve()
    # A private folder, unlike a private file, lets the draft be created with normal permissions.
    with tempfile.TemporaryDirectory(prefix=".mixcheck-", dir=None if stream else target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if stream:
            with draft.open("rb") as source, path.open("ab") as sink:
                shutil.copyfileobj(source, sink)
            return
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def is_stream(path: Path) -> bool:
    """A device or a pipe is written into, never replaced."""
    return path.exists() and not path.is_file()
