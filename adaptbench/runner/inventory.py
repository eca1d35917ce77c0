"""From the command line's words to what there is to measure."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.notes import note, relay
from adaptbench.suite.config import read_config
from adaptbench.workers.client import WorkerClient
from adaptbench.workers.messages import Inventory, Measurer, Request


def take(paths: Sequence[Path], flags: Mapping[str, Any], option_args: Sequence[str]) -> Inventory:
    """The specializations that `run` would measure. Users' files are imported in a worker, not here."""
    with closing(WorkerClient(make_request(paths, flags, option_args), relay)) as worker:
        return load(worker)


def make_request(paths: Sequence[Path], flags: Mapping[str, Any], option_args: Sequence[str]) -> Request:
    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise UsageError("The current folder has been deleted. Change to one that exists.") from None
    config = read_config(here)
    return Request(list(paths or config.paths), config.settings, flags, config.options, list(option_args))


def load(measurer: Measurer) -> Inventory:
    inventory = measurer.load()
    if inventory.note is not None:
        note(inventory.note)
    return inventory
