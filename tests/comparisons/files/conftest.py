import pytest

from comparisons.cli.flags import as_flag
from comparisons.files.reading import read_table
from comparisons.files.table import ReadOptions
from em.phrases import options_spelled


@pytest.fixture(autouse=True)
def messages_name_flags():
    with options_spelled(as_flag):
        yield


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read
