import errno
import inspect
import os
import runpy
import subprocess
import sys

import numpy as np
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

from skfda_plm import AlignedFPCA
from skfda_plm._core import runtime
from skfda_plm._core.runtime import compiled
from tests.helpers import simulate


def test_loops_compile_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # Files in the place of both cache folders stop even a privileged user.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(blocked))
    (tmp_path / "loop.py").write_text("def double(x):\n    return 2 * x\n")
    assert compiled(runpy.run_path(tmp_path / "loop.py")["double"])(21) == 42


SCENARIO = """
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy, scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits

{runtime}

def counts():
    return {{p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"}}

def overlap(entered, leave):
    with single_thread(), single_thread():
        entered.set()
        leave.wait()

def limited():
    with threadpool_limits(1):
        return counts()

with ThreadPoolExecutor(2) as pool:
    before, events = counts(), [Event() for _ in range(4)]
    first = pool.submit(overlap, *events[:2])
    events[0].wait()
    second = pool.submit(overlap, *events[2:])
    events[2].wait()
    during = counts()
    for leave, task in ((events[1], first), (events[3], second)):
        leave.set()
        task.result()
    assert during == {{1}}
    assert counts() == before
    assert limited() == {{1}}
    with single_thread():
        assert counts() == {{1}}
    assert pool.submit(limited).result() == {{1}}
    assert counts() == before
"""


def test_overlapping_threads_leave_the_process_as_it_was():
    # In a new process, where no thread has yet taken control of OpenBLAS.
    code = SCENARIO.format(runtime=inspect.getsource(runtime))
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run(
        [sys.executable, "-c", code], env=environment, check=True, timeout=60
    )


def test_threads_do_not_change_the_scores():
    curves = simulate(25_000).curves
    with threadpool_limits(1):
        expected = AlignedFPCA().fit_transform(curves)
    with threadpool_limits(2):
        assert_allclose(AlignedFPCA().fit_transform(curves), expected, atol=1e-10)
    assert np.ptp(expected) > 1


def test_loops_run_when_the_cache_folder_is_full(tmp_path, monkeypatch):
    refused = []

    def full(self, path):
        refused.append(path)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", full)
    (tmp_path / "loop.py").write_text("def double(x):\n    return 2 * x\n")
    assert compiled(runpy.run_path(tmp_path / "loop.py")["double"])(21) == 42
    assert refused
