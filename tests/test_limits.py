import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from skfda import FDataGrid

from skfda_plm import make_frame
from tests.helpers import Model, dated, simulate

N = 30_000


def traced(call):
    """Return the seconds and the bytes that a call takes at its peak."""
    tracemalloc.start()
    start = time.process_time()
    try:
        call()
        return time.process_time() - start, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def data():
    return simulate(N, n_points=5)


@pytest.mark.parametrize(
    ("change", "parameters", "message"),
    [
        (lambda frame: frame, {"error_order": (10_000, 10_000)}, "at most 40"),
        (lambda frame: frame.assign(id=pd.Categorical(range(N))), {}, "30000 levels"),
        (
            lambda frame: dated(
                frame, pd.to_datetime(np.r_[: N - 1, 10**15], unit="us")
            ),
            {"error_order": "auto"},
            "nearly every period",
        ),
        (
            lambda _: make_frame(
                FDataGrid(np.broadcast_to(np.arange(N, dtype=float), (N, N)))
            ),
            {},
            "limit is 10000",
        ),
    ],
)
def test_impossible_requests_are_refused_at_once(data, change, parameters, message):
    frame = change(data.frame)

    def refused():
        with pytest.raises(ValueError, match=message):
            Model(**parameters).fit(frame, data.target)

    seconds, peak = traced(refused)
    assert seconds < 1
    assert peak < 50e6


@pytest.mark.parametrize(
    ("parameters", "dtype", "missing"),
    [
        ({"n_components": 5}, np.float64, 0),
        ({}, np.float32, 0),
        ({}, np.float64, 0.01),
        ({}, np.float64, 0.99),
    ],
)
def test_many_curves_are_not_copied(parameters, dtype, missing):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((12_000, 800), dtype=dtype).cumsum(axis=1)
    y = points[:, 200:600] @ np.hanning(400) / 200 + rng.normal(size=len(points))
    points[:, 1:][rng.random((12_000, 799), dtype=np.float32) < missing] = np.nan
    curves, model = FDataGrid(points), Model(**parameters)
    model.fit(curves[:50], y[:50])  # Compiles.
    _, peak = traced(lambda: model.fit(curves, y))
    assert peak < 0.75 * 8 * points.size  # Less than a copy in double precision.


def test_importing_leaves_the_slow_libraries_for_later():
    code = "import sys, skfda_plm; print({'numba', 'statsmodels'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
