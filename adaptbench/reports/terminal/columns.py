"""Which figures a table shows. A column with nothing to show is left out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from adaptbench.record.result import ResultView
from adaptbench.record.rows import lookup
from adaptbench.record.run import RunView
from adaptbench.reports.extras import Column
from adaptbench.reports.terminal import describe
from adaptbench.units import format_energy, format_ratio, format_time

_RATE_HEADINGS = {"bytes_per_second": "bandwidth", "flops_per_second": "compute", "items_per_second": "items"}


def sections(run: RunView, results: Sequence[ResultView]) -> dict[str, list[ResultView]]:
    """The results by their GPU and method, so that unlike figures never share a table."""
    gpu_name = run.context["general"]["gpu"]["name"]
    grouped: dict[str, list[ResultView]] = {}
    for result in results:
        heading = describe.method(result, gpu_name)
        if run.source == "gbench" and not result.record["method"]["timer"]:
            heading = "The file does not say whether these are host or GPU times"
        means = "; times are means" * (result.record["time_secs"]["median"] is None)
        grouped.setdefault(heading + means, []).append(result)
    return grouped


def gpu_numbers(run: RunView) -> dict[str, int]:
    """A number for each GPU's UUID, if there are several."""
    uuids = [gpu["uuid"] for gpu in run.context["gpus"]]
    used = dict.fromkeys(lookup(result.record, "gpu", "uuid") for result in run)
    ordered = [uuid for uuid in dict.fromkeys([*uuids, *used]) if uuid and uuid in used]
    return {uuid: number for number, uuid in enumerate(ordered)} if len(ordered) > 1 else {}


def columns(
    run: RunView, results: Sequence[ResultView], gpus: Mapping[str, int], *, all_rates: bool
) -> list[Column]:
    """With `all_rates` each kind of throughput has a column; without, each row shows its main one."""

    def speedup(result: ResultView) -> str:
        if result.record["baseline"] == result.name:
            return "baseline"
        ratio = run.speedup(result)
        return "" if ratio is None else format_ratio(ratio)

    def energy(result: ResultView) -> str:
        joules = lookup(result.record, "energy", "joules_per_call")
        return "" if joules is None else format_energy(joules)

    rates = {heading: partial(describe.rate, key=key) for key, heading in _RATE_HEADINGS.items()}
    makers: list[tuple[str, Callable[[ResultView], str]]] = [
        ("time", lambda result: format_time(result.seconds)),
        ("95% CI", describe.interval),
        ("noise", describe.noise),
        *(rates.items() if all_rates else [("throughput", describe.main_rate)]),
        ("ceiling", describe.share),
        ("speed-up", speedup),
        ("95% CI", partial(describe.speedup_interval, run)),
        ("energy", energy),
        ("GPU", lambda result: str(gpus.get(lookup(result.record, "gpu", "uuid"), ""))),
    ]
    made = [(heading, [make(result) for result in results]) for heading, make in makers]
    return [(heading, cells) for heading, cells in made if any(cells)]
