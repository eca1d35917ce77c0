"""How data/ was made: `python -m tests.released.freeze`, with this folder copied into the released commit."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from tests.released import interface
from tests.released.program import DATA, PACKAGE, adaptbench, add_suite, environment

ROOT = PACKAGE.parent


def freeze_runs(folder):
    add_suite(folder)
    small = ["run", "bench_frozen.py", "--tag", "small", "--launches", "20"]
    adaptbench(folder, *small, "--output-batches", "--json-out", "host.json", expect=1)
    small += ["--filter", "total"]
    adaptbench(folder, *small, "--repeat", "3", "--json-out", "repeat.json")
    for shard in (1, 2):
        adaptbench(folder, *small, "--shard", f"{shard}/2", "--json-out", f"shard_{shard}.json")
    adaptbench(folder, "merge", "shard_1.json", "shard_2.json", "-o", "merged.json")

    # The shell leaves its own process id, which is the supervisor's after exec.
    words = "-m adaptbench run bench_frozen.py --tag long --json-out cut_short.json"
    killed = ["sh", "-c", f'SUPERVISOR=$$ exec "$0" {words}', sys.executable]
    subprocess.run(killed, cwd=folder, env=environment(KILL_AT="105"), start_new_session=True)
    assert (folder / "cut_short.json.journal").stat().st_size

    for file in folder.glob("*.json*"):
        (DATA / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))


def freeze_interface(folder):
    facts = {
        "names": interface.names(),
        "flags": {command: interface.flags(folder, command) for command in interface.COMMANDS},
        "presets": interface.presets(folder),
        "state_settings": interface.state_settings(folder),
        "fixture": interface.fixture(folder),
        "outputs": interface.outputs(folder),
        "warning_codes": interface.warning_codes(ROOT),
    }
    (DATA / "interface.json").write_text(json.dumps(facts, indent=1) + "\n")
    shutil.copyfile(PACKAGE / "record/schema.json", DATA / "schema.json")


def freeze_examples():
    block = re.compile(r"(<!-- snippet: gpu -->\s*)?^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
    (DATA / "examples").mkdir(exist_ok=True)
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for number, (gpu, source) in enumerate(block.findall(page.read_text("utf-8")), 1):
            name = f"{'gpu' if gpu else 'host'}_{page.stem.lower().replace('-', '_')}_{number}"
            # As text, so that no formatter rewrites them.
            (DATA / f"examples/{name}.txt").write_text(textwrap.dedent(source), "utf-8")


if __name__ == "__main__":
    for freeze in (freeze_runs, freeze_interface):
        with tempfile.TemporaryDirectory() as scratch:
            freeze(Path(scratch))
    freeze_examples()
