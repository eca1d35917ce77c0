"""From the command line's words to what there is to measure."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from adaptbench.errors import NoGpuError
from adaptbench.runner.messages import Inventory, Measurer, Request
from adaptbench.runner.notes import note, relay
from adaptbench.runner.supervised import Supervised
from adaptbench.suite.config import read_config


def take(paths: Sequence[Path], flags: Mapping[str, Any], option_args: Sequence[str]) -> Inventory:
    """The specializations that `run` would measure. Users' files are imported in a worker, not here."""
    request = with_default_suite(make_request(paths, flags, option_args))
    with closing(Supervised(request, relay)) as worker:
        return load(worker, request)


def make_request(paths: Sequence[Path], flags: Mapping[str, Any], option_args: Sequence[str]) -> Request:
    config = read_config(Path.cwd())
    return Request(list(paths or config.paths), config.settings, flags, config.options, list(option_args))


def with_default_suite(request: Request) -> Request:
    """With no paths from anywhere, the built-in suite: the GPU's, or with no GPU the host's."""
    if request.paths:
        return request
    from adaptbench.cuda import info
    from adaptbench.suite.builtin import GPU_SUITE, HOST_SUITE

    try:
        info.visible_gpus()
    except NoGpuError as error:
        why = f"{' '.join(str(error).split()).rstrip('.')}. Using the built-in host suite."
        return replace(request, paths=[HOST_SUITE], note=why)
    return replace(request, paths=[GPU_SUITE])


def load(measurer: Measurer, request: Request) -> Inventory:
    inventory = measurer.load()
    if request.note is not None:  # Only now, so that bad input gets its one message.
        note(request.note)
    return inventory
