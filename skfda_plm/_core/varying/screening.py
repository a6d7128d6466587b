"""A first cut of the covariates, where they are too many to smooth at once."""

import numpy as np

from ..typing import Floats, Ints

# Local Gram matrices take memory in the square of this, and time in its cube.
MAX_COVARIATES = 100
PATIENCE = 5


def screen(covariates: Floats, y: Floats, given: Floats, basis: Floats) -> Ints:
    """Return the covariates that forward selection keeps under an extended BIC.

    Each enters with its products with ``basis``, of shape (n, n_terms), so that an
    effect that averages to zero is seen too. The price is that of one term, which
    errs towards keeping. The columns ``given`` are always in.
    """
    n, p = covariates.shape
    norms = np.maximum((covariates**2).T @ basis**2, 1e-12)
    span = np.linalg.qr(given)[0]
    chosen: list[int] = []
    scores: list[float] = []
    while True:
        residuals = y - span @ (span.T @ y)
        squares = max(residuals @ residuals, 1e-20)
        scores.append(n * np.log(squares) + len(chosen) * np.log(n * p**2))
        n_kept = int(np.argmin(scores))
        saturated = 2 * span.shape[1] > n or len(chosen) == p
        if saturated or n_kept > MAX_COVARIATES or len(chosen) - n_kept >= PATIENCE:
            return np.sort(np.array(chosen[:n_kept], dtype=np.int64))

        gains = ((covariates.T @ (basis * residuals[:, None])) ** 2 / norms).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(np.argmax(gains)))
        block = covariates[:, chosen[-1], None] * basis
        directions, sizes, _ = np.linalg.svd(
            block - span @ (span.T @ block), full_matrices=False
        )
        span = np.column_stack([span, directions[:, sizes > 1e-6]])
