"""All-or-nothing fitting."""

from typing import Any


def set_fitted(estimator: object, **attributes: Any) -> None:
    """Replace every fitted attribute, as the last step of ``fit``.

    A fit that fails before this leaves the estimator as it was.
    """
    state = vars(estimator)
    for stale in [name for name in state if name.endswith("_") and name[0] != "_"]:
        del state[stale]
    state.update(attributes)


def require_one_response(estimator: object, what: str) -> None:
    """Refuse a classifier of many classes, which is a fit for each."""
    if hasattr(estimator, "estimators_"):
        raise ValueError(
            f"{what} is for one class against the rest, and there are more than two. "
            "Use one of the fits in estimators_, or fit y == label."
        )
