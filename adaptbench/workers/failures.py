"""From an exception in users' code to the plain data that tells of it."""

import traceback

from adaptbench.backends.cuda.compile.queue import Deferred
from adaptbench.errors import AdaptbenchError, BandError
from adaptbench.suite.tracebacks import user_traceback
from adaptbench.workers.messages import OUT_OF_MEMORY, Attempt

_LONGEST_TEXT = 20_000


def attempt_ended_by(error: BaseException) -> Attempt:
    if isinstance(error, Deferred):
        return Attempt(deferred=True)
    cause, stack = cause_of(error), user_traceback(error)
    return Attempt(
        error=_shorten(cause),
        traceback=stack and _shorten(stack),
        band_failed=isinstance(error, BandError),
        # Frameworks' allocators keep what they got, and the next benchmark would go short.
        needs_restart=OUT_OF_MEMORY.search(cause) is not None,
    )


def cause_of(error: BaseException) -> str:
    if isinstance(error, AdaptbenchError):
        return str(error)
    words = "".join(traceback.format_exception_only(error)).strip()
    # Triton wraps an error once for each function that it was in, and only the innermost says what is wrong.
    inner = error.__cause__ if type(error).__module__.startswith("triton.") else None
    return words if inner is None or str(inner) in words else f"{words}\n{cause_of(inner)}"


def _shorten(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} [...] {text[-half:]}"
