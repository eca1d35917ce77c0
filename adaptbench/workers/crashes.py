"""Explaining a worker's death: the cause, and where the user's code was."""

import re
import signal
import traceback

from adaptbench.suite.tracebacks import is_ours

# Makes a worker write out its stack and die. Users' programs leave the real-time signals alone.
DUMP_SIGNAL = signal.SIGRTMAX - 3 if hasattr(signal, "SIGRTMAX") else signal.SIGUSR2

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)


def describe_exit(status: int | None) -> str:
    """The end of the sentence 'The worker process ...'."""
    if status is None:
        return "was lost"
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    if -status == signal.SIGKILL:
        return f"was killed by {name}, as happens when the machine runs out of memory"
    return f"was killed by {name} ({signal.strsignal(-status)})"


def user_stack(dump: str) -> str | None:
    """The user's frames in faulthandler's dump, as Python prints a traceback."""
    threads = dump.strip().split("\n\n")
    # The thread that took the signal, unless it has none of the user's frames; the main thread comes last.
    for thread in [*(t for t in threads if "Current thread" in t), *reversed(threads)]:
        frames = [
            traceback.FrameSummary(_unescape(file), int(line), _unescape(function))
            for file, line, function in reversed(_FRAME.findall(thread))
            if not file.startswith("<") and not is_ours(_unescape(file))
        ]
        if frames:
            return "".join(["Traceback (most recent call last):\n", *traceback.format_list(frames)])
    return None


def _unescape(text: str) -> str:
    """faulthandler writes ASCII only."""
    return re.sub(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})", lambda m: chr(int(m[1][1:], 16)), text)
