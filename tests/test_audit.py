"""A seeded slice of the audit. Its bounds leave room for so few designs."""

import pytest

from benchmarks.audit import audit, measures

BOUNDS = {
    "number": {"RMSE ratio": 0.98, "above 1.25": 0.05, "band under 0.8": 0.1},
    "class": {"above 0.1": 0.1, "its size": 0.06},
    "count": {"largest prediction": 10, "band under 0.8": 0.1},
}


@pytest.mark.parametrize("response", BOUNDS)
def test_the_defaults_hold_on_random_designs(response):
    table = audit(response, 30)
    assert "refused" not in table
    found = measures(table)
    assert found["band covers"] > 0.85
    for name, bound in BOUNDS[response].items():
        assert found[name] <= bound, name
