import math

import pytest

from adaptbench.analysis.student import quantile, tail


@pytest.mark.parametrize(
    ("chance", "dof", "t"),
    [
        (0.05, 1, 12.706),
        (0.05, 2, 4.303),
        (0.05, 5, 2.571),
        (0.001, 4, 8.610),
        (0.01, 30, 2.750),
        (0.05, math.inf, 1.960),
    ],
)
def test_it_agrees_with_the_tables(chance, dof, t):
    assert quantile(chance, dof) == pytest.approx(t, abs=1e-3)
    assert tail(-t, dof) == pytest.approx(chance, rel=2e-3)
