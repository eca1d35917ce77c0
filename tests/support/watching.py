"""A command that runs under --watch, and its answers one by one."""

from tests.support.running import ROOT, until

_LAST_LINE = "Ctrl-C ends it.\n"


class Watching:
    """`process` is a `warm.Popen`."""

    def __init__(self, process):
        self.process, self._answers = process, 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        said = self.process.said()
        self.process.__exit__()
        print(said)  # for a test that fails
        assert f'"{ROOT}/adaptbench' not in said  # no traceback of ours

    def answer(self):
        """What it said on standard error from its last answer to the end of its next."""
        self._answers += 1
        until(
            lambda: self.process.said().count(_LAST_LINE) >= self._answers or self.process.poll() is not None
        )
        assert self.process.poll() is None
        return self.process.said().split(_LAST_LINE)[self._answers - 1]
