"""Calls to the R peers."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


def run_r(job, *tables, script="peers.R"):
    """Return the numbers that a job gives for each table; it needs Rscript."""
    with tempfile.TemporaryDirectory() as folder:
        for i, table in enumerate(tables):
            np.r_[table.shape, table.ravel("F")].tofile(f"{folder}/{i}")
        path = Path(__file__).with_name(script)
        subprocess.run(["Rscript", path, job, folder, str(len(tables))], check=True)
        results = [np.fromfile(f"{folder}/{i}.out") for i in range(len(tables))]
    return [r[2:].reshape(r[:2].astype(int), order="F") for r in results]


def r_data(name):
    """Return a data set of refund or fda: the subject, the response, then the curve."""
    return run_r(name, np.zeros((1, 1)))[0]
