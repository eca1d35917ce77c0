"""From what the files declare to the cases that a run will measure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.record.naming import specialization_name
from adaptbench.record.shapes import shape_tags
from adaptbench.settings import Settings, resolve
from adaptbench.sources.request import Request
from adaptbench.suite.axes import some
from adaptbench.suite.options import Options, custom_settings, refuse_clash, resolve_options
from adaptbench.suite.overrides import parse_overrides
from adaptbench.suite.selection import Declared, check_size, has_tag
from adaptbench.workers.jobs import Case, Source


def plan(files: Mapping[Source, Sequence[Declared]], request: Request) -> tuple[list[Case], Options]:
    """The cases of this shard, and the benchmarks' own options as the record holds them."""
    run = request.settings
    found = _distinct(files)
    benchmarks = [benchmark for _, benchmark in found]
    for option in (option for benchmark in benchmarks for option in benchmark.options):
        refuse_clash(option, request.taken_flags)
    options = resolve_options(
        {b.name: b.options for b in benchmarks}, request.config_options, request.option_args
    )
    _check_selection(benchmarks, run, request.shape_axes or ())
    cases: list[Case] = []
    owners: dict[str, Declared] = {}
    # What the filter leaves out cannot stop the run.
    for source, benchmark in ((source, b) for source, b in found if b.selected):
        settings, tags = _settings(benchmark, request), benchmark.tags
        if request.shape_axes is not None:
            keys = (key for key in (*benchmark.shape_axes, *request.shape_axes) if key in benchmark.axes)
            tags += tuple(shape_tags(keys))
        for labels in benchmark.selected:
            name = specialization_name(benchmark.name, labels)
            if name in owners:
                raise UsageError(
                    f"Duplicate name: two specializations are called {name}, from {owners[name].location} "
                    f"and {benchmark.location}. Rename a benchmark or an axis value."
                )
            owners[name] = benchmark
            baseline = specialization_name(benchmark.name, labels | benchmark.baseline)
            cases.append(
                Case(
                    source,
                    index=len(cases),
                    name=name,
                    meta={"algo": benchmark.name, **labels},
                    device=benchmark.device,
                    settings=settings,
                    tags=tags,
                    baseline=baseline if benchmark.baseline else None,
                    options=options[benchmark.name],
                )
            )
    return list(_share(cases, run.shard)), custom_settings(options)


def _distinct(files: Mapping[Source, Sequence[Declared]]) -> list[tuple[Source, Declared]]:
    """A benchmark that several files import runs once, in the first."""
    by_name: dict[str, tuple[Source, Declared]] = {}
    for source, benchmarks in files.items():
        for benchmark in benchmarks:
            first_source, first = by_name.setdefault(benchmark.name, (source, benchmark))
            if first is not benchmark and (first_source == source or first.home != benchmark.home):
                raise UsageError(
                    f"Duplicate name: two benchmarks are called {benchmark.name}, at {first.location} and "
                    f"{benchmark.location}. Rename one, or give it name=."
                )
    return list(by_name.values())


def _check_selection(benchmarks: list[Declared], run: Settings, shape_axes: Sequence[str]) -> None:
    _check_known(run.tag, (tag for b in benchmarks for tag in b.tags), "No benchmark has the tag", "tags")
    tagged = [b for b in benchmarks if has_tag(b.tags, run.tag)]
    axes = (axis for b in tagged for axis in b.axes)
    _check_known(parse_overrides(run.axis), axes, "--axis: no selected benchmark has an axis", "axes")
    check_size({b.name: b.count for b in tagged})
    example = next((b.example for b in tagged if b.example), None)
    if example is None:
        raise UsageError("--axis: no case has those values together. adaptbench list shows the cases.")
    if not any(b.selected for b in tagged):
        raise UsageError(
            f"--filter {run.filter!r} matches no specialization. Names look like {example!r}; "
            "adaptbench list shows them."
        )
    axes = (axis for b in tagged if b.selected for axis in b.axes)
    _check_known(shape_axes, axes, "--per: no selected benchmark has an axis", "axes")


def _check_known(wanted: Iterable[str], offered: Iterable[str], refusal: str, plural: str) -> None:
    known = sorted(set(offered))
    for name in wanted:
        if name not in known:
            hint = did_you_mean(name, known) or (f" The {plural} are {some(known)}." if known else "")
            raise UsageError(f"{refusal} {name!r}.{hint}")


def _settings(benchmark: Declared, request: Request) -> Settings:
    try:
        return resolve(request.config, benchmark.settings, request.flags)
    except UsageError as error:
        raise UsageError(f"Benchmark {benchmark.name}: {error}") from None


def _share(cases: list[Case], shard: str | None) -> Iterator[Case]:
    """Deal round-robin. A baseline and its rivals go together, since a speed-up across GPUs means nothing."""
    number, count = map(int, (shard or "1/1").split("/"))
    turns: dict[str, int] = {}
    return (c for c in cases if turns.setdefault(c.baseline or c.name, len(turns)) % count == number - 1)
