"""The fit's model of its errors, as users see it."""

from dataclasses import dataclass, field

from .._core.errors.arma import ArmaProcess


@dataclass(frozen=True, eq=False, repr=False)
class ErrorModel(ArmaProcess):
    """The errors' process within a series, and what rows share beyond it.

    It is an `ArmaProcess` with further attributes. For counts, classes and weighted
    rows the process is that of Pearson residuals.

    Attributes
    ----------
    group_variance, date_variance : float
        The variance of a group's level, and of the shock that a date's rows share.
    date_process : ArmaProcess
        How successive shocks depend on each other, beyond the process within series.
    spread : tuple of str
        What the errors' spread was found to vary with: the fitted mean, covariates
        or cycles.
    """

    group_variance: float = 0.0
    date_variance: float = 0.0
    date_process: ArmaProcess = field(default_factory=ArmaProcess)
    spread: tuple[str, ...] = ()

    def __repr__(self) -> str:
        parts = [super().__repr__().removeprefix("ArmaProcess(").removesuffix(")")]
        for name in ("group_variance", "date_variance"):
            parts += [f"{name}={value:.4g}"] if (value := getattr(self, name)) else []
        parts += [f"spread={self.spread}"] if self.spread else []
        return f"ErrorModel({', '.join(parts)})"
