from itertools import product

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from skfda_plm._core.varying.criterion import (
    SeriesFits,
    calibrate,
    score_inflation,
    structure_of,
)


def test_nested_losses_are_those_of_dense_corrected_fits(small_problem):
    _, problem = small_problem(300, 30, 0.4)
    fits, y = SeriesFits(problem), problem.data[:, -1]
    basis = problem.basis[problem.bins.labels]
    terms = fits.terms(np.array([3, 4, 1, 2]))
    columns, functions = np.divmod(terms, fits.n_terms)
    design = problem.data[:, columns] * basis[:, functions]
    noise = problem.error[np.ix_(columns, columns)] * (
        basis[:, functions].T @ basis[:, functions]
    )

    for size, loss in enumerate(fits.nested_losses(terms)[1:], start=1):
        x, correction = design[:, :size], noise[:size, :size]
        coef = np.linalg.solve(x.T @ x - correction, x.T @ y)
        expected = np.sum((y - x @ coef) ** 2) - coef @ correction @ coef
        assert_allclose(y @ y + loss, expected)


def test_search_finds_the_minimum_over_all_sizes(small_problem):
    _, problem = small_problem(300, 30, 0.4)
    fits = SeriesFits(problem)
    criterion, sizes = calibrate(fits, 3)

    everything = product([fits.n_terms], *[range(fits.n_terms + 1)] * 3)
    assert_array_equal(sizes, min(map(np.array, everything), key=criterion))
    assert_array_equal(structure_of(problem, sizes), [2, 2, 1, 0])


def test_score_inflation_is_the_long_run_variance_ratio():
    noise = np.random.default_rng(0).normal(size=20_000)
    series = np.column_stack([noise, lfilter([1], [1, -0.6], noise)])
    assert_allclose(score_inflation(series), [1, 4], rtol=0.1)
