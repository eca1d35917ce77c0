"""The words by which a run of `adaptbench judge` is read."""

REFERENCE = "reference"  # the candidate that is the problem's own
IN_A_TEST = "In the test"  # how an error begins that a workload has shown which is not timed
WRONG = ("shape", "dtype", "values", "conduct")  # the faults of a candidate that runs, but is not right


def details(error: str, traceback: str | None) -> str:
    """All that is known of a failure. A traceback ends with its error."""
    return traceback if traceback and error in traceback else f"{error}\n{traceback or ''}".strip()
