"""Seeded replications through joblib, and the tables that report them."""

import argparse
import zlib
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

BATCH = 25


def parser(description: str, draws: int) -> argparse.ArgumentParser:
    """Return a parser with the options that all studies share."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--draws", type=int, default=draws, help="draws a cell")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--jobs", type=int, default=-1, help="joblib's n_jobs")
    return options


def replicate(
    draw: Callable[..., dict], cells: Sequence[dict], options: argparse.Namespace
) -> pd.DataFrame:
    """Return a row for each call of ``draw(rng, **cell)``.

    A draw's seed depends on its cell and number alone, not on who runs it.
    """
    tasks = [
        delayed(_batch)(draw, cell, options.seed, range(options.draws)[at : at + BATCH])
        for cell in cells
        for at in range(0, options.draws, BATCH)
    ]
    batches = Parallel(n_jobs=options.jobs, return_as="generator")(tasks)
    return pd.DataFrame(row for rows in tqdm(batches, total=len(tasks)) for row in rows)


def _batch(draw: Callable[..., dict], cell: dict, seed: int, numbers: range) -> list:
    key = zlib.crc32(repr(cell).encode())
    return [cell | draw(np.random.default_rng([seed, key, i]), **cell) for i in numbers]


def show(title: str, table: pd.DataFrame, digits: str = ".3f") -> None:
    """Print a table as Markdown."""
    flat = table.reset_index().astype(object)
    print(f"\n{title}\n\n{flat.to_markdown(index=False, floatfmt=digits)}")


def rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
