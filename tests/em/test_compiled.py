import os
import shutil
import subprocess
import sys
from pathlib import Path

import em

SCRIPT = """
from em.kernels.compiled import kernel
from em.kernels.vectors import splat
from em.kernels.vectors import total

@kernel
def lane_sum(x):
    return total(splat(x))

print(lane_sum(1.0), len(lane_sum.stats.cache_hits))
"""


def test_a_change_to_an_inlined_file_is_compiled_again_and_then_cached(tmp_path):
    shutil.copytree(Path(em.__file__).parent, tmp_path / "em", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "script.py").write_text(SCRIPT)

    def result_and_cache_hits():
        environment = os.environ | {"NUMBA_CACHE_DIR": ""}
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment, text=True).split()

    assert result_and_cache_hits() == ["8.0", "0"]
    vectors = tmp_path / "em" / "kernels" / "vectors.py"
    vectors.write_bytes(vectors.read_bytes().replace(b"for half in (4, 2, 1)", b"for half in (2, 1)"))
    assert result_and_cache_hits() == ["4.0", "0"]
    assert result_and_cache_hits() == ["4.0", "1"]
