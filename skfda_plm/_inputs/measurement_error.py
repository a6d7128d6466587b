"""The covariance of the covariates' measurement errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Floats
from .covariates import check_unique, column_name
from .messages import first_few
from .parameters import check_number

MAX_WITH_ERRORS = 5000


def read_measurement_error(
    value: Any, names: Sequence[str], covariates: Floats
) -> Floats | None:
    """Return the covariance (d, d) over ``names``, or None where there is no error."""
    if value is None:
        return None
    if len(names) > MAX_WITH_ERRORS:
        raise ValueError(
            f"measurement_error allows at most {MAX_WITH_ERRORS} covariates, not "
            f"{len(names)}. Screen them first."
        )
    if isinstance(value, Mapping | pd.Series):
        variances = dict(value.items())
        for label, variance in variances.items():
            check_number(f"measurement_error[{label!r}]", variance, at_least=0)
        labels = list(variances)
        value = pd.DataFrame(np.diag(list(variances.values())), labels, labels)
    if isinstance(value, pd.DataFrame):
        matrix = _from_labelled(value, names)
    else:
        matrix = np.array(value, dtype=np.float64)
        if matrix.shape != (len(names), len(names)):
            raise ValueError(
                "measurement_error must be a dict {name: variance} or a covariance "
                f"matrix of shape {(len(names), len(names))} over {first_few(names)}, "
                f"not of shape {matrix.shape}."
            )
    _check_covariance(matrix, names, covariates)
    return (matrix + matrix.T) / 2 if matrix.any() else None


def _from_labelled(frame: pd.DataFrame, names: Sequence[str]) -> Floats:
    frame = frame.rename(index=column_name, columns=column_name)
    labels = frame.columns.tolist()
    check_unique(labels)
    if sorted(frame.index) != sorted(labels):
        raise ValueError("measurement_error needs the same labels on rows and columns.")
    if unknown := [label for label in labels if label not in names]:
        raise ValueError(
            f"measurement_error names unknown covariates, {first_few(unknown)}. It can "
            f"name {first_few(names)}."
        )
    positions = np.array([names.index(label) for label in labels], dtype=np.int64)
    matrix = np.zeros((len(names), len(names)))
    matrix[np.ix_(positions, positions)] = frame.loc[labels].to_numpy(np.float64)
    return matrix


def _check_covariance(matrix: Floats, names: Sequence[str], covariates: Floats) -> None:
    if not np.isfinite(matrix).all() or (matrix.diagonal() < 0).any():
        raise ValueError("measurement_error must be finite, with no negative variance.")
    noisy = np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))
    matrix, observed = matrix[np.ix_(noisy, noisy)], covariates[:, noisy].var(axis=0)
    for j, error, total in zip(
        noisy.tolist(), matrix.diagonal(), observed, strict=True
    ):
        if error >= total:
            raise ValueError(
                f"The measurement error variance of {names[j]!r}, {error:.4g}, is not "
                f"below the covariate's own variance, {total:.4g}. Give variances, in "
                "the covariate's units."
            )
    scaled = matrix / np.sqrt(np.outer(observed, observed))
    if np.abs(scaled - scaled.T).max(initial=0) > 1e-8:
        raise ValueError("measurement_error is not symmetric, so it is no covariance.")
    if np.linalg.eigvalsh(scaled).min(initial=0) < -1e-8:
        raise ValueError(
            "measurement_error is not positive semi-definite: a covariance in it is "
            "larger than its variances allow."
        )
