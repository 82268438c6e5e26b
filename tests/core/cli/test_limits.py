"""Input past a stated limit is refused in words, within a memory cap. benchmarks/speed/limits.py times the same."""

import subprocess
import sys

import pytest

from tools.paths import PACK


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_input_past_each_limit_is_refused_in_words_under_a_memory_cap():
    ended = subprocess.run([sys.executable, "-m", "tools.oversized_input"], cwd=PACK, capture_output=True, text=True)
    assert ended.returncode == 0 and "refused" in ended.stdout, ended.stderr
