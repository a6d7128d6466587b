import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from skfda_plm import AlignedFPCA
from skfda_plm._core.runtime import compiled
from tests.helpers import fit, simulate


def test_loops_compile_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # Files in the place of both cache folders stop even a privileged user.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(blocked))
    (tmp_path / "loop.py").write_text("def double(x):\n    return 2 * x\n")
    assert compiled(runpy.run_path(tmp_path / "loop.py")["double"])(21) == 42


def test_concurrent_fits_leave_the_thread_count_as_it_was():
    data = simulate()
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fit(data), range(20)))
        blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        assert {pool["num_threads"] for pool in blas} == {2}


def test_threads_do_not_change_the_scores():
    curves = simulate(25_000).curves
    with threadpool_limits(1):
        expected = AlignedFPCA().fit_transform(curves)
    with threadpool_limits(2):
        assert_allclose(AlignedFPCA().fit_transform(curves), expected, atol=1e-10)
    assert np.ptp(expected) > 1
