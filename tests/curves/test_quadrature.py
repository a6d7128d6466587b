import numpy as np
import pytest
from numpy.testing import assert_allclose

from skfda_plm._curves.quadrature import reading_weights, split_at_holes


@pytest.mark.parametrize("unit", [1e-9, 5])
@pytest.mark.parametrize(
    "runs",
    [
        [range(7)],
        [range(40), range(69, 100)],
        [range(3), range(10, 13)],
        [range(20), range(22, 30), range(50, 52), range(80, 90)],
        [range(20), [40], range(60, 80)],
        [range(7), [364]],
        [[0], range(30, 40)],
    ],
)
def test_a_reading_beside_a_hole_weighs_one_step(runs, unit):
    grid = unit * np.concatenate(runs).astype(float)
    assert [len(grid[run]) for run in split_at_holes(grid)] == list(map(len, runs))
    assert_allclose(reading_weights(grid), unit)


def test_each_side_of_a_hole_keeps_its_own_step():
    grid = np.r_[0:40:2, 100:180:8].astype(float)
    assert_allclose(reading_weights(grid), np.where(grid < 50, 2, 8))


@pytest.mark.parametrize(
    "grid",
    [
        [0, 1],
        [0, 1, 4],
        [0, 1, 2, 3, 6, 9, 12, 18, 24, 48],
        np.delete(np.arange(30), 11),
        np.geomspace(1, 1e4, 12),
        np.sort(np.random.default_rng(0).random(100)),
    ],
)
def test_an_uneven_grid_has_no_hole(grid):
    grid = np.asarray(grid, float)
    assert split_at_holes(grid) == [slice(0, len(grid))]
    assert_allclose(reading_weights(grid)[1:-1], (grid[2:] - grid[:-2]) / 2)
