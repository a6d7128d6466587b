"""What users do in Python without this package. Each returns the first two β."""

import numpy as np
import statsmodels.api as sm
from scipy.sparse.linalg import eigsh
from skfda.preprocessing.dim_reduction import FPCA
from skglm.datafits import Quadratic
from skglm.penalties import SCAD
from skglm.solvers import AndersonCD
from sklearn.model_selection import KFold
from statsmodels.tsa.arima.model import ARIMA


def design(data, count=5):
    scores = FPCA(count).fit_transform(data.curves)
    return np.column_stack([np.ones(len(scores)), data.covariates, scores])


def hac(y, columns):
    lags = int(4 * (len(y) / 100) ** (2 / 9))
    result = sm.OLS(y, columns).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    result.conf_int()
    return result.params[1:3]


def fixed(data):
    return hac(data.target, design(data))


def bic_loop(data):
    count = min(30, *data.curves.data_matrix.shape[:2])
    columns = design(data, count)
    widths = range(columns.shape[1] - count + 1, columns.shape[1] + 1)
    best = min(widths, key=lambda k: sm.OLS(data.target, columns[:, :k]).fit().bic)
    return hac(data.target, columns[:, :best])


def arima(data):
    model = ARIMA(data.target, design(data)[:, 1:], order=(1, 0, 1))
    return model.fit().params[1:3]


def scad(data):
    """Cross-validate skglm's warm-started path, on partialled and scaled columns."""
    columns, d = design(data), data.covariates.shape[1]
    basis = np.linalg.qr(np.delete(columns, np.s_[1 : d + 1], axis=1))[0]
    Z, y = (v - basis @ (basis.T @ v) for v in (data.covariates, data.target))
    scale = Z.std(axis=0)
    Z = Z / scale
    alphas = (
        np.abs(Z.T @ y).max()
        / len(y)
        * np.geomspace(1, 0.05 if d > len(y) else 1e-3, 100)
    )
    solver = AndersonCD(fit_intercept=False, warm_start=True)

    def path(rows):
        X = np.asfortranarray(Z[rows])
        return solver.path(X, y[rows], Quadratic(), SCAD(1.0, 3.7), alphas)[1]

    loss = sum(
        np.sum((Z[test] @ path(train) - y[test, None]) ** 2, axis=0)
        for train, test in KFold(10).split(Z)
    )
    return (path(slice(None))[:, np.argmin(loss)] / scale)[:2]


def linear_algebra(data):
    """Do the least that five components need: a Gram matrix, Lanczos and the scores."""
    values = data.curves.data_matrix[..., 0]
    tall = values if len(values) > values.shape[1] else values.T
    return tall @ eigsh(tall.T @ tall, 5)[1]
