"""From a failure's recorded error and traceback to what a person should read of them."""

import os
import re
from contextlib import suppress

from adaptbench.record.homes import on_this_machine
from adaptbench.text import plain

_LONGEST_GIST = 400  # A failed check's message fits, with its advice.
_NUMBERS = re.compile(r"(?<!\w)[-+]?\d+(?:(?:\.|, ?|e[-+]?)\d+)*")  # but not the 16 of float16
_FRAME = re.compile(r'^[ |]*File "([^"]+)", line (\d+)', re.MULTILINE)
# Libraries, generated code, and Cython's frames, whose paths are relative to their package.
_NOT_THE_USERS = re.compile(
    r"/(?:site|dist)-packages/|/lib(?:64)?/python\d|^<|/torchinductor_|\.p(?:yx|x[di])$"
)
_OUR_CLASS = re.compile(r"^adaptbench\.[\w.]+: ", re.MULTILINE)
_OUR_ERROR = re.compile(
    r"(?:\n\n(?:The above exception|During handling).*\n\n)?Traceback \(most recent call last\):\n"
    rf"((?:  .*\n)+){_OUR_CLASS.pattern}",
    re.MULTILINE,
)


def gist(error: str) -> str:
    """An error on one line. Of a compiler's log, nvcc marks the line that matters and Triton ends with it."""
    first, *rest = [line.strip() for line in error.strip().splitlines() if line.strip(" ^")] or [""]
    if marked := [line for line in rest if re.search(r"\berror\b ?:", line)]:
        first += f" {marked[0]}"
    elif rest and ("triton." in first or re.search(r"^ *\^+ *$", error, re.MULTILINE)):
        first += f" {rest[-1]}"
    elif rest and first.endswith(":"):
        first += f" {rest[0]}"
    return plain(first if len(first) <= _LONGEST_GIST else f"{first[:_LONGEST_GIST]}…")


def without_numbers(text: str) -> str:
    """What the messages have in common that one cause gives over a sweep."""
    return _NUMBERS.sub("#", text)


def users_traceback(error: str, traceback: str) -> str:
    """Of an error of our own, only the user's call is left, and then whatever their code raised."""
    for found in _OUR_ERROR.finditer(traceback):
        rest = traceback[found.end() :]
        # The two were cut at different places, if they were very long.
        if rest.startswith(error[:_LONGEST_GIST]):
            after = rest[len(error) :] if rest.startswith(error) else ""
            return _OUR_CLASS.sub("", found[1] + traceback[: found.start()]).rstrip("\n") + after
    return "" if _OUR_CLASS.match(traceback) else traceback  # Ours alone, with no frame of the user's.


def place(error: str, traceback: str | None) -> str:
    """'bench.py:12': the innermost line that is the user's, and not a library's."""
    frames = _FRAME.findall(users_traceback(error, traceback or ""))
    if not (frames := [frame for frame in frames if not _NOT_THE_USERS.search(frame[0])] or frames):
        return ""
    file, line = frames[-1]
    file = on_this_machine(file)
    with suppress(FileNotFoundError):  # The current folder may have been deleted.
        file = file.removeprefix(os.getcwd() + os.sep)
    return f"{file}:{line}"
