"""What the users' code prints in other processes, on its way to the supervisor's terminal."""

import codecs
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress

_LONGEST_LINE = 1 << 16  # that is held back for its end, so that endless output cannot fill the memory
_PIPE_BYTES = 1 << 20  # the most that Linux lets a pipe hold, so that one read empties it


class Prints:
    """The pipe that all of one worker's processes print to."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._partial_line = write, ""
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        self.ours, self.theirs = os.pipe()
        os.set_blocking(self.ours, False)
        self._files = ExitStack()  # so that closing twice is harmless
        for descriptor in (self.ours, self.theirs):
            self._files.callback(os.close, descriptor)

    def relay(self, *, flush: bool) -> None:
        """Pass on what was printed, in whole lines while more may follow."""
        with suppress(BlockingIOError):
            self._partial_line += self._decode(os.read(self.ours, _PIPE_BYTES))
        text = self._partial_line
        end = len(text) if flush or len(text) > _LONGEST_LINE else text.rfind("\n") + 1
        self._partial_line = text[end:]
        if end:
            self._write(text[:end])

    def close(self) -> None:
        self._files.close()
