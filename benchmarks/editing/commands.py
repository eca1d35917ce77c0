"""A repository with one benchmark file, its edits, and `diff` in it."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.fresh import ADAPTBENCH, Row, environment

_COMMITTED = "STEPS = 1000"
_LAST_LINE = "Ctrl-C ends it."
_POLL_SECS = 0.01
_EXIT_SECS = 3.0


class Project:
    """Its caches are its own, so that each new STEPS is compiled."""

    def __init__(self, folder: Path, device: str) -> None:
        self._folder, self._out, self._log = folder / "project", folder / "diff.json", folder / "log"
        self._folder.mkdir()
        self._file = Path(shutil.copy(Path(__file__).with_name(f"bench_{device}.py"), self._folder))
        self._text, self._variables = self._file.read_text(), {"TRITON_CACHE_DIR": str(folder / "triton")}
        git = ["git", "-c", "user.name=adaptbench", "-c", "user.email=adaptbench@example.invalid"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The kernel"]):
            subprocess.run([*git, *words], cwd=self._folder, check=True, capture_output=True, timeout=10)

    def save(self, steps: int) -> None:
        self._file.write_text(self._text.replace(_COMMITTED, f"STEPS = {steps}"))

    @contextmanager
    def started(self, *flags: str) -> Iterator["Command"]:
        self._out.unlink(missing_ok=True)
        words = [*ADAPTBENCH, "diff", "HEAD", self._file.name, "--json-out", str(self._out), *flags]
        variables = environment(**self._variables)
        with open(self._log, "w") as log:
            process = subprocess.Popen(words, cwd=self._folder, env=variables, stdout=log, stderr=log)
        try:
            yield Command(process, self._out, self._log)
        finally:
            process.terminate()
            try:
                process.wait(_EXIT_SECS)
            except subprocess.TimeoutExpired:
                process.kill()


class Command:
    def __init__(self, process: subprocess.Popen[bytes], out: Path, log: Path) -> None:
        self._process, self._out, self._log = process, out, log
        self._read = 0  # characters of the log

    def answer(self, limit_secs: float) -> Row:
        """The time until it ends or waits for a save, its verdicts, and when it printed each line."""
        began, lines, is_over = time.perf_counter(), [], False
        while not is_over:
            time.sleep(_POLL_SECS)
            has_ended, secs = self._process.poll() is not None, time.perf_counter() - began
            new = self._log.read_text()[self._read :]
            new = new[: new.rfind("\n") + 1]
            self._read += len(new)
            lines += [f"{secs:5.2f} {line}" for line in new.splitlines()]
            is_over = has_ended or _LAST_LINE in new
            if not is_over and secs > limit_secs:
                raise RuntimeError(f"No answer within {limit_secs:.0f} s: {lines[-3:]}")
        if not self._out.exists():
            raise RuntimeError(f"No comparison: {lines[-6:]}")
        rows = json.loads(self._out.read_text())["comparisons"]
        self._out.unlink()
        found = {f"{key}s": [row[key] for row in rows] for key in ("verdict", "ratio")}
        return {"secs": secs, **found, "base_secs": [row["base_secs"] for row in rows], "lines": lines}
