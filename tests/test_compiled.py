"""Canaries for numba's private API. They compile afresh, so no cache can hide a change."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from hushsketch.core import compiled
from hushsketch.core.compiled import load_word, prefetch


def test_a_word_is_loaded_from_any_offset_and_a_prefetch_is_harmless():
    @numba.njit
    def word(data, position):
        prefetch(data, 10**9)
        return load_word(data, position)

    data = np.arange(16, dtype=np.uint8)
    assert word(data, 3) == int.from_bytes(data[3:11].tobytes(), "little")
    assert "llvm.prefetch" in word.inspect_llvm(word.signatures[0])


def test_reference_counts_are_really_off():
    with pytest.raises(Exception, match="NRT"):
        compiled.kernel(lambda: np.zeros(3))()


def test_an_upgrade_that_changes_only_a_helper_compiles_its_kernel_again(tmp_path):
    start = "from hushsketch.core.compiled import helper, kernel\n"
    loops = f"{start}from parts import part\n@kernel\ndef whole(): return part()\n"
    script = "from loops import whole; print(whole(), len(whole.stats.cache_hits))"

    def install(answer):
        (tmp_path / "parts.py").write_text(f"{start}@helper\ndef part(): return {answer}\n")
        (tmp_path / "loops.py").write_text(loops)
        os.utime(tmp_path / "loops.py", (10**9, 10**9 + answer))

    def answer_and_cache_hits():
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path).split()

    install(1)
    assert [answer_and_cache_hits(), answer_and_cache_hits()] == [[b"1", b"0"], [b"1", b"1"]]
    install(2)
    assert answer_and_cache_hits() == [b"2", b"0"]


def test_no_other_module_reaches_into_numba():
    sources = Path(compiled.__file__).parents[1].rglob("*.py")
    private = re.compile(r"llvmlite|_nrt\b|numba\.core|\bintrinsic\b")
    users = {path.name for path in sources if private.search(path.read_text())}
    assert users == {"compiled.py"}
