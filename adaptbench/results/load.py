"""Open a results file."""

import os
from pathlib import Path

import orjson

from adaptbench.results.run import Run


def load(path: str | os.PathLike[str]) -> Run:
    document = orjson.loads(Path(path).read_bytes())
    if not document["summary"]["complete"]:
        from adaptbench.results.journal import recover

        document = recover(Path(path), document)
    return Run(document)
