import numpy as np
import pytest

from adaptbench.analysis.rounds import median_error


@pytest.mark.parametrize("rounds", [2, 3, 4, 6, 9])
def test_the_error_is_what_the_median_of_so_few_rounds_scatters_by(rounds):
    draws = np.random.default_rng(0).normal(size=(8000, rounds))

    errors = [median_error([[value] for value in draw])[0] for draw in draws.tolist()]

    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(np.median(draws, axis=1).std(), rel=0.04)


def test_processes_that_agree_leave_every_round_to_tell_of_the_spread():
    assert median_error([[10], [9, 11], [8, 12]]) == pytest.approx((1.2533 * (2.5 / 5.5) ** 0.5, 4), rel=1e-3)
