"""The cache as a model leaves it."""

from adaptbench.measuring.warmth import CacheHistory
from adaptbench.record.capture_model import Touch


def touches(*arrays):
    """Each is its address, its bytes, and whether it is written."""
    return [(range(at, at + size), Touch(n, size, written)) for n, (at, size, written) in enumerate(arrays)]


def test_an_activation_is_warm_and_a_weight_cold():
    cache = CacheHistory(100)
    cache.hear(touches((1000, 40, False), (0, 10, True)))

    assert cache.hear(touches((0, 10, False), (2000, 40, False))) == [
        Touch(None, 40, False),
        Touch(0, 10, True),
    ]


def test_what_has_come_since_lies_above_it_until_it_has_left_the_cache():
    cache = CacheHistory(100)
    cache.hear(touches((0, 10, True)))
    cache.hear(touches((1000, 60, False)))
    cache.hear(touches((1000, 60, False)))  # The same bytes again push nothing out.
    assert cache.hear(touches((5, 5, False))) == [
        Touch(None, 5, True),
        Touch(0, 5, True),
        Touch(None, 60, False),
    ]

    cache.hear(touches((2000, 150, False)))
    assert cache.hear(touches((0, 10, False))) == [Touch(None, 100, False)]
