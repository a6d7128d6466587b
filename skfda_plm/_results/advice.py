"""What to do about a diagnosis's findings, in words."""

from collections.abc import Iterator

import pandas as pd

from .._core.diagnosis.findings import Findings
from .._core.diagnosis.omissions import Omission
from .._core.diagnosis.rows import Addable, FittedRows
from .._core.levels import LEVEL
from .._inputs.messages import first_few

# Families whose differences are no responses of the same kind.
NO_DIFFERENCES = {"poisson", "gamma", "binomial", "class"}


def advise(
    findings: Findings, rows: FittedRows, influential: pd.DataFrame
) -> Iterator[str]:
    """Yield the advice, what is missing from the model first."""
    if findings.influence is None:
        yield "The residuals do not vary: the fit is exact, with nothing to test."
        return
    p = {name: test.p_value for name, test in findings.tests.items()}
    lacking = {omission.argument for omission in findings.omissions}
    if "fit_intercept" in lacking:
        yield (
            "The residuals do not average zero: the intercept is missing. That misleads"
            " the other tests, so set fit_intercept=True and diagnose again."
        )
        return
    yield from _on_omissions(findings.omissions, rows.addable)
    if findings.wandering:
        yield _on_wandering(rows, "trend" in lacking)
    if "ljung_box" in p:
        yield from _on_serial_dependence(findings, rows)
    yield from _on_shared_errors(findings, rows)
    is_uneven = min(p.get("arch", 1), p.get("breusch_pagan", 1)) < LEVEL / 2
    if is_uneven and not rows.has_classes:
        yield (
            "The errors' variance is not constant. The default inference() allows for "
            "that, and prediction intervals follow it; classical intervals do not."
        )
    if findings.disagreeing and not (findings.wandering or findings.omissions):
        yield (
            "Least squares and GLS disagree by more than chance on"
            f" {first_few(findings.disagreeing)}. An omitted slow"
            " variable, a delayed effect or feedback from y can cause that: GLS"
            " measures the effect of short-run changes, least squares that of levels."
            " Add that variable or lagged terms before you interpret either."
        )
    is_gaussian = "gaussian" in rows.addable.present.get("family", ())
    if count := len(influential):
        yield (
            f"{count} row{' stands' if count == 1 else 's stand'} out "
            f"({first_few(influential.index)}); see influential. Mend any that are "
            "errors, and compare the fit without the others."
            + ' If their responses are wild, family="student" resists them.'
            * is_gaussian
        )


def _on_omissions(omissions: tuple[Omission, ...], addable: Addable) -> Iterator[str]:
    trend, cycles, curved = (
        [omission.value for omission in omissions if omission.argument == argument]
        for argument in ("trend", "seasonal", "smooth")
    )
    if trend:
        yield "The residuals follow a trend. Add it with trend=True."
    if cycles:
        wanted = [*addable.present["seasonal"], *cycles]
        value = wanted[0] if len(wanted) == 1 else wanted
        yield f"The residuals follow a cycle. Add it with seasonal={_code(value)}."
    if curved:
        is_truncated = any(name in addable.truncated for name in curved)
        yield (
            f"The effect of {first_few(curved)} is not a straight line. Let it bend "
            f"with smooth={_code([*addable.present['smooth'], *curved])}"
            + ' and n_components="auto"' * is_truncated
            + "."
        )


def _on_wandering(rows: FittedRows, trend_is_advised: bool) -> str:
    remedy = "the differences of y, curves and covariates"
    if NO_DIFFERENCES.intersection(rows.addable.present.get("family", ())):
        stretches = "pd.Categorical(np.arange(len(y)) // 10)"
        remedy = f"within short stretches of time, with {stretches} as a covariate"
        if rows.addable.trend and not trend_is_advised:
            remedy = "with trend=True"
    lead = "If the trend is not enough, fit" if trend_is_advised else "Fit"
    return (
        "As far as these rows show, the errors are not stationary. They look like a "
        "random walk or a trend, which can make unrelated series seem related. "
        f"{lead} {remedy}."
    )


def _code(value: object) -> str:
    """Return a value as the manual would write it."""
    if isinstance(value, list):
        return f"[{', '.join(map(_code, value))}]"
    is_word = isinstance(value, str) and value.isidentifier()
    return f'"{value}"' if is_word else repr(value)


def _on_serial_dependence(findings: Findings, rows: FittedRows) -> Iterator[str]:
    correlated = findings.tests["ljung_box"].p_value < LEVEL
    # Where the mean is wrong, GLS estimates something else.
    is_sound = not (findings.wandering or findings.omissions)
    if not rows.process.is_white:
        if is_sound and correlated:
            yield (
                "The innovations are still autocorrelated. The default intervals allow"
                ' for that; error_order="auto" or a higher order may describe them'
                " better."
            )
        elif is_sound:
            yield "The innovations look independent, so the error model is adequate."
    elif correlated or not findings.process.is_white:
        text = (
            "The errors are serially dependent. Use intervals that allow for it, as the"
            " default inference() does."
        )
        if "hausman" in findings.tests and is_sound and not findings.disagreeing:
            text += (
                ' error_order="auto" can sharpen the estimates, and forecast() uses the'
                " recent errors."
            )
        yield text
        if findings.persistent:
            yield (
                f"Covariates ({first_few(findings.persistent)}) depend on their own "
                "past too, so classical standard errors do not hold."
            )
    elif rows.sampling.is_series:
        yield "The errors show no serial dependence; the fit needs no error model."
    else:
        yield "The errors show no serial dependence within series."


def _on_shared_errors(findings: Findings, rows: FittedRows) -> Iterator[str]:
    clear = [name for name in findings.shared if findings.tests[name].p_value < LEVEL]
    if clear:
        parts = (f"within {name} ({findings.shared[name]:.2f})" for name in clear)
        yield (
            f"The errors are correlated {' and '.join(parts)}. The default inference() "
            "allows for that; classical intervals do not."
        )
    elif findings.shared:
        yield f"The errors show no correlation within {' or '.join(findings.shared)}."
    if rows.sampling.periods is None and rows.sampling.groups is None:
        yield (
            "The rows have no order, and are taken to be independent. If some share a "
            "subject or a site, name it in groups."
        )
