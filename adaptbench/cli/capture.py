"""`adaptbench capture`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptbench.cli.options import flags_of, split_words, with_settings
from adaptbench.errors import UsageError, require_empty
from adaptbench.notes import note

_SETTINGS = ("filter", "tag", "axis", "size", "seed", "timeout_secs", "json_out", "devices", "in_process")


@with_settings(_SETTINGS)
def command(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH...",
            help="Benchmark files, or folders of them. What each gives to state.run is a step.",
            show_default=False,
        ),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write problems for adaptbench judge into this new folder."),
    ] = None,
    real_weights: Annotated[
        bool, typer.Option("--real-weights", help="Save the model's own weights, and not random ones.")
    ] = False,
    *,
    flags: dict[str, Any],
) -> None:
    """Say where a step of a PyTorch model spends its time, and what a kernel could gain there."""
    from adaptbench.cli.session import measure, print_table
    from adaptbench.experiment.capturing import CapturePolicy
    from adaptbench.sources.request import make_request

    paths, option_args = split_words(words)
    if not paths:
        raise UsageError("Name the benchmark of a step, as in: adaptbench capture bench_model.py")
    if save is not None:
        require_empty(save)
    elif real_weights:
        raise UsageError("--real-weights says what --save writes, so it needs that too.")
    request = make_request(paths, flags, option_args, flags_of(context)).with_config_only(_SETTINGS)
    policy = CapturePolicy(save and Path(os.path.abspath(save)), real_weights=real_weights)
    code = measure(request, policy, print_table)
    if save and save.exists():
        note(f"Wrote {len(list(save.rglob('definition.json'))):,} problems into {save}.")
    raise typer.Exit(code)
