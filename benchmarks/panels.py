"""Intervals, bands and tests for subjects, panels and unordered rows."""

import shutil
import timeit

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from skfda import FDataGrid

from skfda_plm import PartiallyLinearFunctionalRegression as Model
from skfda_plm import make_frame

from .panel_data import airports, dti
from .study import parser, replicate, show

GRID = np.linspace(0, 1, 30)
GAMMA = 4 * np.sin(2 * np.pi * GRID)
# The number of groups and of periods, whether they are dated, and the errors.
SUBJECTS, SITES = ["intercepts", "slopes", "AR"], ["shocks", "offsets", "uneven"]
DESIGNS = {
    "40 subjects x 8 visits": (40, 8, False, SUBJECTS),
    "200 subjects x 1 to 10 visits": (200, 10, False, SUBJECTS),
    "10 subjects x 30 visits": (10, 30, False, SUBJECTS),
    "3 sites x 365 days": (3, 365, True, SITES),
    "30 sites x 50 days": (30, 50, True, SITES),
}
COVARIATES = ["own", "mixed", "shared"]


def autoregression(rng, shape, ar=0.7):
    """Return series of unit variance along the last axis."""
    noise = rng.standard_normal(shape)
    noise[..., 1:] *= np.sqrt(1 - ar**2)
    return lfilter([1], [1, -ar], noise)


def simulate(rng, design, errors):
    """Return a shuffled frame and its response; every covariate has the effect 1."""
    n_groups, length, dated, _ = DESIGNS[design]
    shape, ones = (n_groups, length), np.ones((n_groups, length))

    def common():
        """Return what sites share on a day, or what a subject keeps over visits."""
        if dated:
            return autoregression(rng, (1, length)) * ones
        return rng.standard_normal((n_groups, 1)) * ones

    def mixed():
        return (common() + autoregression(rng, shape)) / np.sqrt(2)

    z = np.stack([autoregression(rng, shape), mixed(), common()], axis=-1)
    curves = np.stack([mixed() for _ in GRID], axis=-1).cumsum(-1) / np.sqrt(len(GRID))
    by_group = rng.standard_normal((n_groups, 1))
    noise = {
        "intercepts": common() + rng.standard_normal(shape),
        "slopes": common() + rng.standard_normal(shape) + 0.7 * by_group * z[..., 0],
        "AR": autoregression(rng, shape) + 0.5 * common(),
        "shocks": common() + autoregression(rng, shape),
        "offsets": common() + autoregression(rng, shape, 0.4) + by_group,
        "uneven": (common() + autoregression(rng, shape)) * np.exp(by_group / 2),
    }[errors]
    y = z.sum(axis=-1) + np.trapezoid(curves * GAMMA, GRID) + noise
    visits = rng.integers(1, length + 1, (n_groups, 1)) if "to" in design else length
    seen = (np.arange(length) < visits) & (ones > 0)
    group, period = np.nonzero(seen)
    frame = make_frame(
        FDataGrid(curves[seen], GRID), pd.DataFrame(z[seen], columns=COVARIATES)
    ).assign(group=group, period=period)
    order = rng.permutation(len(frame))
    return frame.iloc[order], y[seen][order]


def draw_coverage(rng, design, errors, fit):
    frame, y = simulate(rng, design, errors)
    if fit == "groups":
        model = Model(groups="group").fit(frame.drop(columns="period"), y)
    else:
        order = "auto" if fit == "GLS" else None
        model = Model(groups="group", time="period", error_order=order).fit(frame, y)
    inference = model.inference()
    table, classical = (
        i.table.loc[COVARIATES] for i in (inference, model.inference("classical"))
    )

    def inside(band):
        lower, upper = (edge(GRID).ravel() for edge in (band.lower, band.upper))
        return (lower <= GAMMA) & (upper >= GAMMA)

    return {
        **((table["lower"] < 1) & (table["upper"] > 1)),
        "classical": np.mean((classical["lower"] < 1) & (classical["upper"] > 1)),
        "γ": inside(inference.band()).mean(),
        "all of γ": inside(inference.band(simultaneous=True)).all(),
    }


def coverage(options):
    cells = [
        {"design": design, "errors": errors, "fit": fit}
        for design, (*_, dated, kinds) in DESIGNS.items()
        for errors in kinds
        for fit in options.fits
        if not (dated and fit == "groups")
    ]
    table = replicate(draw_coverage, cells, options)
    show("Coverage", table.groupby(["design", "errors", "fit"], sort=False).mean())


def draw_few_sites(rng, sites, offsets):
    shape, (own, partly, offset) = (sites, 200), rng.standard_normal((3, sites, 1))
    z = {
        "site's own": own * np.ones(shape),
        "partly": partly + autoregression(rng, shape),
    }
    errors = autoregression(rng, (1, shape[1])) + autoregression(rng, shape, 0.4)
    index = pd.MultiIndex.from_product(map(range, shape), names=["site", "period"])
    frame = pd.DataFrame({name: x.ravel() for name, x in z.items()}, index)
    model = Model(groups="site", time="period")
    table = model.fit(frame, (errors + offsets * offset).ravel()).inference().table
    return dict((table["lower"] < 0) & (table["upper"] > 0))


def few_sites(options):
    cells = [{"sites": n, "offsets": sd} for n in (3, 6) for sd in (0, 0.4, 1, 3)]
    table = replicate(draw_few_sites, cells, options)
    show("Coverage among few sites", table.groupby(["sites", "offsets"]).mean())


def draw_few_dates(rng, dates, persistence):
    """Thirty sites share a covariate and shocks, which persist alike."""
    shape = 30, dates
    shared, shocks = autoregression(rng, (2, 1, dates), persistence) * np.ones(shape)
    own, errors = autoregression(rng, (2, *shape), 0.4)
    index = pd.MultiIndex.from_product(map(range, shape), names=["site", "period"])
    frame = pd.DataFrame({"shared": shared.ravel(), "own": own.ravel()}, index)
    y = (errors + shocks + rng.standard_normal((30, 1))).ravel()
    table = Model(groups="site", time="period").fit(frame, y).inference().table
    return dict((table["lower"] < 0) & (table["upper"] > 0))


def few_dates(options):
    cells = [{"dates": n, "persistence": ar} for n in (5, 10, 19) for ar in (0, 0.7)]
    table = replicate(draw_few_dates, cells, options)
    show("Coverage over few dates", table.groupby(["dates", "persistence"]).mean())


def draw_crossed(rng, firms, regions, rows):
    firm, region = rng.integers(firms, size=rows), rng.integers(regions, size=rows)
    x, y = rng.standard_normal((2, rows))
    x, y = (x, y) + rng.standard_normal((2, firms))[:, firm]
    x, y = (x, y) + rng.standard_normal((2, regions))[:, region]
    model = Model(groups=["firm", "region"], time=None)
    model.fit(pd.DataFrame({"x": x, "firm": firm, "region": region}), y)
    return {
        cov_type: model.inference(cov_type).table.loc["x", "p_value"] > 0.05
        for cov_type in ("auto", "hac", "classical")
    }


def crossed(options):
    keys, sizes = (
        ["firms", "regions", "rows"],
        [(30, 30, 1500), (10, 10, 300), (30, 5, 400)],
    )
    cells = [dict(zip(keys, size, strict=True)) for size in sizes]
    table = replicate(draw_crossed, cells, options)
    show("Coverage with crossed groups", table.groupby(keys, sort=False).mean())


def draw_placebo(rng, data, placebo):
    if data == "DTI":
        (frame, y, subject), model = dti(), Model(groups="ID")
        common, own = rng.standard_normal((2, len(y)))
        common = common[subject]
    else:
        (frame, y), model = airports(), Model()
        site, day = frame.index.codes
        series = autoregression(rng, (4, day.max() + 1))
        common, own = series[3, day], series[site, day]
    values = {"shared": common, "mixed": common + own, "own": own}[placebo]
    model.fit(frame.assign(placebo=values), y)
    return {
        cov_type: model.inference(cov_type).table.loc["placebo", "p_value"] < 0.05
        for cov_type in ("auto", "hac", "classical")
    }


def placebos(options):
    sets = ["DTI"] * bool(shutil.which("Rscript")) + ["nycflights13"]
    cells = [{"data": data, "placebo": kind} for data in sets for kind in COVARIATES]
    table = replicate(draw_placebo, cells, options)
    show("Significant placebos", table.groupby(["data", "placebo"], sort=False).mean())


def draw_curve_test(rng, n, n_components, effect):
    curves = rng.standard_normal((n, len(GRID))).cumsum(axis=1) / np.sqrt(len(GRID))
    frame = make_frame(FDataGrid(curves, GRID), rng.standard_normal((n, 2)))
    signal = np.trapezoid(curves * (1 + GAMMA / 2), GRID)
    y = effect * 4.3 / np.sqrt(n - 6) * signal / signal.std() + rng.standard_normal(n)
    series, unordered = (
        Model(n_components, time=time).fit(frame, y) for time in ("auto", None)
    )
    results = {
        "classical": unordered.inference("classical"),
        "time=None": unordered.inference(),
        "default": series.inference(),
    }
    return {name: i.curve_test().p_value < 0.05 for name, i in results.items()}


def curve_test(options):
    cells = [
        {"n": n, "n_components": n_components, "effect": effect}
        for n_components in ("auto", 4)
        for n in (35, 50, 75)
        for effect in (0, 1)
    ]
    table = replicate(draw_curve_test, cells, options)
    rates = table.groupby(["n_components", "n", "effect"], sort=False).mean()
    show("Rejections of the curve test, on independent rows", rates)


def speed(_):
    rng, n = np.random.default_rng(0), 100_000
    curves = FDataGrid(rng.standard_normal((n, 48)).cumsum(axis=1))
    group, period = np.divmod(np.arange(n), 10)
    frame = make_frame(curves, rng.standard_normal((n, 3)))
    y = curves.data_matrix.mean(axis=(1, 2)) + rng.standard_normal(n)
    y += rng.standard_normal(n)[group]
    jobs = {
        "one series": (Model(), frame),
        "10,000 groups": (Model(groups="group"), frame.assign(group=group)),
        "10,000 series": (
            Model(groups="group", time="period"),
            frame.assign(group=group, period=period),
        ),
    }

    def seconds(model, X):
        return min(timeit.repeat(lambda: model.fit(X, y).inference(), number=1))

    times = pd.Series({name: seconds(*job) for name, job in jobs.items()}, name="s")
    show("Fit and inference, 100,000 rows", times.rename_axis("rows").to_frame())


def main():
    every = coverage, few_sites, few_dates, crossed, placebos, curve_test, speed
    studies = {study.__name__: study for study in every}
    options = parser(__doc__, draws=500)
    options.add_argument("--studies", nargs="+", choices=studies, default=studies)
    fits = ["groups", "groups and time", "GLS"]
    options.add_argument("--fits", nargs="+", choices=fits, default=fits)
    options = options.parse_args()
    for name in options.studies:
        studies[name](options)


if __name__ == "__main__":
    main()
