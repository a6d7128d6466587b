"""A search, a backtest and a study on two Dask workers, against the serial run."""

import argparse

import joblib
import pandas as pd
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

from skfda_plm import PartiallyLinearFunctionalRegression, backtest
from skfda_plm.datasets import load_electricity

from .paper import CELLS, draw_selection
from .study import replicate


def run(n_jobs):
    data, model = load_electricity(), PartiallyLinearFunctionalRegression()
    choices = {"n_components": [2, 4, "auto"], "error_order": [None, (1, 0)]}
    search = GridSearchCV(model, choices, n_jobs=n_jobs).fit(data.frame, data.target)
    options = argparse.Namespace(draws=30, seed=0, jobs=n_jobs)
    return {
        "search": pd.DataFrame(search.cv_results_).filter(like="test_score"),
        "backtest": backtest(model, data.frame, data.target, horizon=14, n_jobs=n_jobs),
        "study": replicate(draw_selection, CELLS, options),
    }


def main():
    serial = run(n_jobs=1)
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            spread = run(n_jobs=-1)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(done.values()) > 0
    for name, result in serial.items():
        pd.testing.assert_frame_equal(spread[name], result, rtol=1e-7)
        print(f"The {name} equals the serial run.")
    print(f"Tasks run by each worker: {sorted(done.values())}")


if __name__ == "__main__":
    main()
