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
