import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skfda_plm import error_covariance_from_replicates

ERROR = np.array([[1.0, 0.6], [0.6, 2.0]])


def measure(n, n_occasions):
    rng = np.random.default_rng(0)
    truth = 3 * rng.normal(size=(n, 2))
    return truth, truth + rng.multivariate_normal([0, 0], ERROR, (n_occasions, n))


def test_two_occasions_give_a_quarter_of_the_squared_difference():
    _, (first, second) = measure(50, 2)
    mean, covariance = error_covariance_from_replicates([first, second])

    assert_allclose(mean, (first + second) / 2)
    assert_allclose(covariance, (first - second).T @ (first - second) / (4 * 50))


def test_covariance_is_that_of_the_means_error_with_absent_occasions():
    truth, occasions = measure(200_000, 3)
    occasions[1, ::2], occasions[2, ::3] = np.nan, np.nan
    mean, covariance = error_covariance_from_replicates(list(occasions))

    assert_allclose(covariance, np.cov(mean - truth, rowvar=False), rtol=0.03)


def test_frames_are_matched_by_name_and_keep_their_labels():
    _, occasions = measure(20, 2)
    first, second = (pd.DataFrame(o, range(5, 25), ["a", "b"]) for o in occasions)
    mean, covariance = error_covariance_from_replicates([first, second[["b", "a"]]])

    pd.testing.assert_frame_equal(mean, (first + second) / 2)
    assert covariance.index.tolist() == covariance.columns.tolist() == ["a", "b"]
    assert_allclose(covariance, error_covariance_from_replicates(list(occasions))[1])


def test_one_covariate_as_series_or_as_one_table():
    table = pd.DataFrame({"day 1": [1, 4, 2], "day 2": [3, 4, None]}, dtype="Int64")
    forms = (
        table,
        [table["day 1"], table["day 2"]],
        table.to_numpy(float, na_value=np.nan),
    )
    for form in forms:
        mean, covariance = error_covariance_from_replicates(form)
        assert_allclose(mean, [[2], [4], [2]])
        assert_allclose(covariance, [[2 / 3]])


A = pd.DataFrame({"a": [1.0, 2, 3], "b": [0.0, 1, 5]})


@pytest.mark.parametrize(
    ("replicates", "message"),
    [
        ([A], "at least 2 occasions"),
        ([A, A[:2]], "differ in shape"),
        ([A, A.rename(columns={"b": "c"})], "different columns"),
        ([A, A[::-1]], "another order"),
        ([A, A.replace(5, np.nan)], r"1 row \(2\)"),
        ([A, A.replace(5, np.inf)], "finite"),
        ([A, A * np.nan], "measured twice"),
        ([A, A.astype(str)], "text"),
        (np.zeros((3, 2, 2)), "list with one table"),
    ],
)
def test_refusals(replicates, message):
    with pytest.raises((ValueError, TypeError), match=message):
        error_covariance_from_replicates(replicates)
