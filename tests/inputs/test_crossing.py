import numpy as np
import pandas as pd
import pytest

from skfda_plm._inputs.frame import read_rows
from skfda_plm._inputs.timeline import read_timeline


def arranged(effect=0.0, **factors):
    frame = pd.DataFrame(factors)
    noise = np.random.default_rng(1).normal(size=len(frame))
    rows = read_rows(frame, None, needs_curves=False, time=None, groups=list(factors))
    return read_timeline(rows, target=effect + noise)


def draw(*sizes):
    return np.random.default_rng(0).integers(sizes, size=(1500, len(sizes))).T


def test_crossed_factors_are_given_for_the_sorted_rows():
    firm, region, rater = draw(30, 20, 12)
    found = arranged(firm=firm, region=region, rater=rater, plant=2 * firm + rater % 2)
    assert found.factors == ("firm", "rater", "region")
    for read, given in zip(found.sampling.crossed, [firm, rater, region], strict=True):
        assert np.array_equal(read, given[found.order])
    assert "30 of firm crossed with 12 of rater crossed" in found.describe()


@pytest.mark.parametrize("is_reused", [True, False])
def test_classes_are_nested_in_schools_however_they_are_labelled(is_reused):
    school, room = draw(30, 4)
    effects = np.random.default_rng(2).normal(size=(30, 5))
    label = room if is_reused else 4 * school + room
    found = arranged(effects[school, room] + effects[school, 4], school=school, c=label)
    assert found.sampling.crossed == ()
    assert "120 groups (c, school; nested)" in found.describe()


def test_a_few_labels_are_crossed_if_they_act_alike_everywhere():
    firm, region = draw(30, 4)
    assert arranged(0.3 * region, firm=firm, region=region).factors == (
        "firm",
        "region",
    )
