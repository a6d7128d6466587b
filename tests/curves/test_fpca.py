import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import simpson, trapezoid
from scipy.linalg import eigh
from skfda import FDataGrid
from skfda.misc import inner_product
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation.basis import BSplineBasis, FourierBasis
from sklearn.base import clone

from skfda_plm import AlignedFPCA, align_signs
from skfda_plm._curves.quadrature import quadrature_weights
from tests.helpers import simulate, values

ROUGHNESS = L2Regularization(
    LinearDifferentialOperator(2), regularization_parameter=1e-4
)


def noisy(n, p):
    curves = simulate(n, n_points=p).curves
    noise = 0.05 * np.random.default_rng(1).standard_normal((n, p))
    return curves.copy(data_matrix=values(curves) + noise)


def assert_same_up_to_sign(ours, theirs, curves, count):
    scores, expected = ours.transform(curves), theirs.transform(curves)[:, :count]
    signs = np.sign(np.sum(scores * expected, axis=0))
    assert_allclose(scores * signs, expected, atol=1e-8)
    grid = np.linspace(*curves.domain_range[0], 7)
    assert_allclose(
        ours.components_(grid)[..., 0] * signs[:, None],
        theirs.components_(grid)[:count, :, 0],
        atol=1e-8,
    )
    assert_allclose(ours.explained_variance_, theirs.explained_variance_[:count], 1e-8)
    assert_allclose(ours.singular_values_, theirs.singular_values_[:count], 1e-8)


@pytest.mark.parametrize(
    ("n", "p", "by_parent"),
    [
        (80, 40, True),
        (600, 100, True),
        (60, 301, False),
        (4000, 40, False),
        (450, 430, False),
    ],
)
def test_equals_the_exact_result_of_scikit_fda(n, p, by_parent, monkeypatch):
    curves = noisy(n, p)
    exact = FPCA(min(n, p)).fit(curves)
    calls, original = [], FPCA.fit
    monkeypatch.setattr(FPCA, "fit", lambda *args: calls.append(1) or original(*args))
    ours = AlignedFPCA(6).fit(curves)
    assert bool(calls) == by_parent
    assert_same_up_to_sign(ours, exact, curves, 6)
    assert_allclose(ours.explained_variance_ratio_, exact.explained_variance_ratio_[:6])
    assert_array_equal(
        values(ours.components_), values(clone(ours).fit(curves).components_)
    )


@pytest.mark.parametrize("n", [60, 900])
@pytest.mark.parametrize("offset", [0, 50])
def test_weak_components_of_fine_grids_are_exact(n, offset):
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 201)
    basis = np.cos(np.pi * np.arange(6)[:, None] * grid)
    curves = FDataGrid(rng.standard_normal((n, 6)) * 0.07 ** np.arange(6) @ basis, grid)
    curves += offset
    assert_same_up_to_sign(
        AlignedFPCA(6).fit(curves), FPCA(min(n, 201)).fit(curves), curves, 6
    )


def test_a_roughness_penalty_on_a_grid_with_a_hole():
    grid = np.r_[0:10, 25:40].astype(float)
    curves = FDataGrid(values(noisy(50, 40))[:, grid.astype(int)], grid)
    penalty = L2Regularization(
        LinearDifferentialOperator(2), regularization_parameter=9
    )
    weights = np.eye(25)
    with warnings.catch_warnings(action="ignore"):
        bends = values(FDataGrid(np.eye(25), grid).derivative(order=2))
    _, axes = eigh(
        weights @ np.cov(values(curves).T) @ weights,
        weights + 9 * bends @ weights @ bends.T,
    )
    found = values(AlignedFPCA(2, regularization=penalty).fit(curves).components_)
    assert_allclose(np.abs(found), np.abs(axes.T[:-3:-1]), atol=1e-8)


@pytest.mark.parametrize(
    ("basis", "parameters"),
    [
        (BSplineBasis(n_basis=8), {}),
        (BSplineBasis(n_basis=8), {"regularization": ROUGHNESS}),
        (BSplineBasis(n_basis=8), {"components_basis": FourierBasis(n_basis=5)}),
        (None, {"regularization": ROUGHNESS}),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning:findiff")
def test_bases_and_penalties(basis, parameters):
    curves = noisy(50, 31) if basis is None else noisy(50, 31).to_basis(basis)
    ours = AlignedFPCA(3, **parameters).fit(curves)
    assert_same_up_to_sign(ours, FPCA(3, **parameters).fit(curves), curves, 3)
    # No three scores explain more than the plain components do.
    plain = AlignedFPCA(3).fit(curves).explained_variance_ratio_.sum()
    assert 0.9 * plain < ours.explained_variance_ratio_.sum() <= plain + 1e-12


@pytest.mark.parametrize(
    ("p", "share"), [(31, 0.85), (31, 0.99), (201, 0.85), (201, 0.995)]
)
def test_share_of_variance(p, share):
    curves = noisy(100, p)
    shares = np.cumsum(FPCA(min(100, p)).fit(curves).explained_variance_ratio_)
    fpca = AlignedFPCA(share).fit(curves)
    assert fpca.n_components_ == np.argmax(shares >= share) + 1
    rebuilt = fpca.inverse_transform(fpca.transform(curves))
    lost = inner_product(rebuilt - curves, rebuilt - curves).sum() / 99
    total = fpca.explained_variance_[0] / fpca.explained_variance_ratio_[0]
    assert_allclose(1 - lost / total, shares[fpca.n_components_ - 1])


@pytest.mark.parametrize("size", [2, 3, 4, 9, 10])
def test_weights_are_simpsons(size):
    grid = np.cumsum(np.random.default_rng(size).uniform(1, 1.4, size))
    assert_allclose(quadrature_weights(grid), simpson(np.eye(size), x=grid))


@pytest.mark.parametrize(
    "grid", [[0, 1, 4], [0, 0.1, 0.3], [0.25, 0.5, 1, 2, 3, 5, 7, 10, 30]]
)
def test_weights_that_would_not_be_positive_are_trapezoidal(grid):
    grid = np.array(grid, dtype=float)
    assert_allclose(quadrature_weights(grid), trapezoid(np.eye(len(grid)), x=grid))


@pytest.mark.parametrize(("n", "p"), [(400, 20), (6000, 20), (30, 200)])
def test_a_large_offset_changes_nothing(n, p):
    curves = noisy(n, p)
    moved = curves.copy(data_matrix=values(curves) + 1e8)
    assert_allclose(
        AlignedFPCA().fit_transform(moved),
        AlignedFPCA().fit_transform(curves),
        atol=1e-5,
    )


def test_a_refit_forgets_the_old_grid():
    curves = noisy(40, 21)
    longer = FDataGrid(values(curves), np.linspace(0, 24, 21))
    used, expected = AlignedFPCA().fit(curves), FPCA(3).fit(longer).explained_variance_
    assert_allclose(clone(used).fit(longer).explained_variance_, expected)
    assert_allclose(used.fit(longer).explained_variance_, expected)


@pytest.mark.parametrize(("n", "p"), [(400, 20), (30, 20), (30, 300), (3000, 50)])
def test_components_past_the_rank_are_refused(n, p):
    rng = np.random.default_rng(0)
    curves = FDataGrid(5 + rng.standard_normal((n, 3)) @ rng.standard_normal((3, p)))
    with pytest.raises(ValueError, match="at most 3 works"):
        AlignedFPCA(4).fit(curves)


def test_signs_follow_the_reference_or_else_the_first_lobe():
    data = simulate(300)
    truth = data.components[:3]
    fpca = AlignedFPCA(4, reference=-truth).fit(data.curves)
    assert_allclose(inner_product(fpca.components_[:3], truth), -1, atol=0.03)
    assert inner_product(fpca.components_[3], data.components[3]) > 0.9
    assert_allclose(
        values(align_signs(fpca.components_, truth))[:3], -values(fpca.components_)[:3]
    )
    centred = data.curves - fpca.mean_
    assert_allclose(
        fpca.transform(data.curves)[:, 0], inner_product(centred, fpca.components_[0])
    )


def test_default_signs_survive_resampling_and_a_change_of_representation():
    data, rng = simulate(300), np.random.default_rng(0)
    basis = BSplineBasis(n_basis=10)
    for _ in range(10):
        sample = data.curves[rng.integers(300, size=300)]
        for curves in (sample, -sample, sample.to_basis(basis)):
            found = AlignedFPCA().fit(curves).components_.to_grid(sample.grid_points)
            assert (inner_product(found, data.components[:3]) > 0.8).all()


def test_basis_components_take_either_kind_of_reference():
    data, basis = simulate(), BSplineBasis(n_basis=8)
    for reference in (-data.components[:2], (-data.components[:2]).to_basis(basis)):
        fpca = AlignedFPCA(2, reference=reference).fit(data.curves.to_basis(basis))
        assert (fpca.components_(0.2) < 0).all()


@pytest.mark.parametrize(
    ("n", "p", "basis"),
    [
        (40, 21, None),
        (40, 21, BSplineBasis(n_basis=6)),
        (30, 200, None),
        (900, 130, None),
    ],
)
def test_integer_weights_give_the_components_of_repeated_curves(n, p, basis):
    curves = noisy(n, p) if basis is None else noisy(n, p).to_basis(basis)
    counts = np.random.default_rng(0).integers(1, 5, n)
    repeated, weighted = AlignedFPCA(4), AlignedFPCA(4)
    repeated.fit(curves[np.repeat(np.arange(n), counts)])
    weighted._fit(curves, "X", exactly=True, sample_weight=0.37 * counts)
    assert_allclose(weighted.transform(curves), repeated.transform(curves), atol=1e-8)
    assert_allclose(
        weighted.explained_variance_ratio_, repeated.explained_variance_ratio_
    )
