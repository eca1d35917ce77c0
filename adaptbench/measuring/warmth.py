"""The cache as a model leaves it for one of its operations: weights cold, and activations warm."""

from collections.abc import Sequence

from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.checking.arrays import Array, place
from adaptbench.checking.dtypes import DTYPES
from adaptbench.record.capture_model import Touch

_MOST_REMEMBERED = 256  # arrays. With more in the cache, the model is so small that the oldest hardly count.
_WORD = DTYPES["uint64"]


class CacheHistory:
    """The cache is taken to keep what was used last."""

    def __init__(self, cache_bytes: int) -> None:
        self._cache_bytes = cache_bytes
        self._latest: list[tuple[range, Touch]] = []  # each with its addresses, the newest first

    def hear(self, touches: Sequence[tuple[range, Touch]]) -> list[Touch]:
        """Returns the state before them."""
        state: list[Touch] = []
        others, room = {False: 0, True: 0}, self._cache_bytes
        kept: list[tuple[range, Touch]] = []
        dirty: set[range] = set()
        for addresses, earlier in self._latest[:_MOST_REMEMBERED]:
            if room <= 0:
                break
            nbytes, room = min(earlier.bytes, room), room - earlier.bytes
            met = [
                (own, touch)
                for own, touch in touches
                if own.start < addresses.stop and addresses.start < own.stop
            ]
            for own, touch in met:
                if touch.operand is not None:
                    if all(touch.operand != known.operand for known in state):
                        state += [*_joined(others), Touch(touch.operand, touch.bytes, earlier.written)]
                    nbytes -= touch.bytes
                dirty |= {own} if earlier.written else set()
            others[earlier.written] += max(nbytes, 0)
            if not any(own.start <= addresses.start and addresses.stop <= own.stop for own, _ in met):
                kept.append((addresses, earlier))
        # A line that is read again has still not reached the memory.
        new = [(own, Touch(None, touch.bytes, touch.written or own in dirty)) for own, touch in touches]
        self._latest = [*new[::-1], *kept]
        return [*state, *_joined(others)][::-1]


def _joined(others: dict[bool, int]) -> list[Touch]:
    """It empties them."""
    touches = [Touch(None, nbytes, written) for written, nbytes in others.items() if nbytes]
    others.update(dict.fromkeys(others, 0))
    return touches


class Warmer:
    """Brings the GPU's cache into such a state. Use it in a reset, with the cache mode hot."""

    def __init__(self) -> None:
        card = CudaCard.current()
        cache_bytes, self._sweep = card.device.l2_bytes, card.resources.sweep
        words = cache_bytes // _WORD.size
        owner, address = place(True).allocate(cache_bytes)
        self._other = Array.dense(owner, address, (words,), _WORD, on_gpu=True)

    def __call__(self, state: Sequence[Touch], operands: Sequence[Array | None]) -> None:
        """Other data stands in for an operand that is missing."""
        self._sweep.on(0)
        start = 0
        for touch in state:
            array = (
                operands[touch.operand]
                if touch.operand is not None and touch.operand < len(operands)
                else None
            )
            if array is None or array.nbytes > 2 * touch.bytes:  # It is expanded, or only picked from.
                words = range(self._other.size)[start : start + touch.bytes // _WORD.size]
                array, start = self._other.part((words,)), words.stop
            if touch.written and array.writable:
                array.write(array)
            else:
                array.first_difference(array)
