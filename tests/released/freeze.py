"""Adds to data/: `python -m tests.released.freeze COMMIT`, with this folder copied into that commit."""

import gzip
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from tests.released.program import DATA, PACKAGE, adaptbench, add_suite

_BLOCK = re.compile(r"(?:<!-- snippet: (\w+) -->\s*)?^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def freeze_runs(folder, commit):
    add_suite(folder)
    small = [
        "bench_frozen.py",
        "--tag",
        "small",
        "--min-gpu-ms-per-batch",
        "0.05",
        "--batch-window-size",
        "2",
    ]
    small += ["--noise-tolerance-percent", "50"]
    adaptbench(folder, "run", *small, "--json-out", "host.json", expect=1)
    small += ["--filter", "total"]
    adaptbench(folder, "run", *small, "--repeat", "2", "--json-out", "repeat.json")
    adaptbench(folder, "tune", *small, "--per", "n", "--json-out", "tune.json")
    for file in folder.glob("*.json"):
        (DATA / f"{commit}_{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))


def freeze_examples():
    shutil.rmtree(DATA / "examples", ignore_errors=True)
    (DATA / "examples").mkdir()
    for page in (PACKAGE.parent / "README.md", *(PACKAGE.parent / "docs").glob("*.md")):
        for number, (kind, source) in enumerate(_BLOCK.findall(page.read_text("utf-8")), 1):
            if kind != "fragment":
                name = f"{kind or 'host'}_{page.stem.lower().replace('-', '_')}_{number}"
                # As text, so that no formatter rewrites them.
                (DATA / f"examples/{name}.txt").write_text(textwrap.dedent(source), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze_runs(Path(scratch), sys.argv[1])
    freeze_examples()
