"""From an exception in users' code to the plain data that tells of it."""

import traceback

from adaptbench.errors import OUT_OF_MEMORY, AdaptbenchError, BandError, WrongAnswer
from adaptbench.record.redaction import redacted_entry
from adaptbench.suite.tracebacks import user_traceback
from adaptbench.workers.jobs import Failed

_LONGEST_TEXT = 20_000  # room for a compiler's log, but not for an array that an error has printed


def failure_from(error: BaseException) -> Failed:
    # Here, since this process may have loaded secrets that no other has seen.
    texts = redacted_entry({"error": cause_of(error), "traceback": user_traceback(error) or ""})
    cause, stack = texts["error"], texts["traceback"]
    return Failed(
        error=_shorten(cause),
        traceback=_shorten(stack) or None,
        band_failed=isinstance(error, BandError),
        is_wrong=isinstance(error, WrongAnswer),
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
