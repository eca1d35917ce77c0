import numpy as np
import pytest

from adaptbench import UsageError
from tests.support.suites import call

SUITE = """
import numpy as np

@ab.benchmark(axes={"n": [1, 2], "dtype": [np.float16, np.float32]}, tags=["memory"], device="cuda")
def copy(state, n, dtype): return n, dtype

@ab.benchmark(axes={"impl": ["mine", "cublas"], "n": [8, 16, 32]}, baseline={"impl": "cublas"}, tags="math")
def gemm(state, impl, n): pass

@ab.benchmark(name="host", device="cpu", min_secs=2, seed=2)
def on_host(state): pass
"""


def sweep(values):
    return f"import numpy as np\n@ab.benchmark(axes={{'x': {values}}})\ndef f(state, x): return x"


def test_each_combination_is_a_specialization(project):
    items = project.plan(SUITE).cases
    assert [item.index for item in items] == list(range(11))
    assert items[1].name == "copy, dtype: float32, n: 1"
    assert items[1].meta == {"algo": "copy", "dtype": "float32", "n": 1}
    assert call(items[1]) == (1, np.float32)
    assert (items[1].device, items[1].tags, items[1].baseline) == ("gpu", ("memory",), None)
    assert (items[-1].name, items[-1].device) == ("host", "cpu")
    assert items[4].baseline == items[7].baseline == items[7].name == "gemm, impl: cublas, n: 8"


def test_the_flag_beats_the_decorator_which_beats_the_config(project):
    planned = project.plan(SUITE, config={"min_secs": 1, "seed": 1, "size": 1}, seed=3)
    settings = planned.cases[-1].settings
    assert (settings.size, settings.min_secs, settings.seed, planned.cases[0].settings.min_secs) == (
        1,
        2,
        3,
        1,
    )


def test_settings_that_clash_name_the_benchmark_and_only_if_it_is_selected(project):
    source = SUITE + "@ab.benchmark(min_gpu_temp=70)\ndef warm(state): pass"
    with pytest.raises(UsageError, match="Benchmark warm: The band is upside down"):
        project.plan(source, max_gpu_temp=60)
    assert project.names(source, max_gpu_temp=60, filter="host") == ["host"]


def test_filter_and_tags_select(project):
    assert project.names(SUITE, filter="16, n: 2$") == ["copy, dtype: float16, n: 2"]
    assert len(project.names(SUITE, tag="math")) == 6
    assert len(project.names(SUITE, tag=["math", "memory"])) == 10


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ("[1]", "4096, 1024,4096", [4096, 1024]),
        ("[1]", "2^10..2^12,3", [1024, 2048, 4096, 3]),
        ("[1]", "1024..2**11", [1024, 2048]),
        ("[1]", "-1,1e3,0x10,2^4", [-1, 1000, 16]),
        ("[0.5]", "2,1e-3", [2.0, 0.001]),
        ("[1, 0.5]", "2,2.5", [2, 2.5]),
        ("['a']", "1,b c,x=y", ["1", "b c", "x=y"]),
        ("[True]", "false,True", [False, True]),
        ("[None, 4]", "none,8", [None, 8]),
        ("[(1, 2), (3, 4)]", "(3,4),(5, 6)", [(3, 4), (5, 6)]),
        ("[np.float16, np.int8]", "int8", [np.int8]),
        ("np.arange(2, dtype='int32')", "1,7", [np.int32(1), np.int32(7)]),
    ],
)
def test_axis_overrides_follow_the_declared_values(project, declared, given, expected):
    values = [call(item) for item in project.plan(sweep(declared), axis=f"x={given}").cases]
    assert values == expected
    assert list(map(type, values)) == list(map(type, expected))


def test_lambdas_are_numbered_and_keep_their_names_when_picked(project):
    source = sweep("[lambda: 'first', lambda: 'second']")
    assert project.names(source) == ["f, x: lambda#1", "f, x: lambda#2"]
    [item] = project.plan(source, axis="x=lambda#2").cases
    assert (item.name, call(item)()) == ("f, x: lambda#2", "second")


def test_namesakes_from_different_packages_are_named_by_them(project):
    assert project.names(sweep("[np.sum, sum]")) == ["f, x: numpy.sum", "f, x: builtins.sum"]


def test_an_override_need_not_suit_a_benchmark_that_is_filtered_out(project):
    source = SUITE + "@ab.benchmark(axes={'dtype': ['a']})\ndef other(state, dtype): pass"
    assert project.names(source, axis="dtype=b", filter="other") == ["other, dtype: b"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"filter": "nothing"}, "matches no specialization"),
        ({"tag": "memry"}, "Did you mean memory"),
        ({"axis": "dtyp=a"}, "Did you mean dtype"),
        ({"axis": "n"}, "NAME=VALUES"),
        ({"axis": "n=1,,2"}, "NAME=VALUES"),
        ({"axis": "n=many"}, "n=many does not suit copy: it takes values like 1, 2"),
        ({"axis": "n=1.5"}, "does not suit"),
        ({"axis": "n=inf"}, "does not suit"),
        ({"axis": "n=2^99999999999"}, "does not suit"),
        ({"axis": "n=1000..2000"}, "power of two"),
        ({"axis": "n=2^5..2^2"}, "power of two"),
        ({"axis": "dtype=int8"}, "one of float16, float32"),
    ],
)
def test_a_bad_selection_is_refused(project, flags, message):
    with pytest.raises(UsageError, match=message):
        project.plan(SUITE, **flags)


def test_the_limit_is_checked_before_expanding_and_after_overrides(project):
    source = "@ab.benchmark(axes=dict.fromkeys('abc', range(10_000)))\ndef f(state, a, b, c): pass"
    with pytest.raises(UsageError, match="1,000,000,000,000 specializations, past the limit of 100,000"):
        project.plan(source)
    assert len(project.plan(source, axis=["a=1", "b=2"]).cases) == 10_000


def test_specializations_cannot_share_a_name(project):
    with pytest.raises(UsageError, match="two specializations are called f, x: 1"):
        project.plan(sweep("[1]") + "\nab.benchmark(name='f, x: 1')(lambda state: 0)")


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_shards_part_the_selection_and_keep_a_baseline_with_its_rivals(project, count):
    shards = [project.plan(SUITE, shard=f"{number + 1}/{count}") for number in range(count)]
    assert sorted(item.index for shard in shards for item in shard.cases) == list(range(11))
    assert [item.index for item in shards[0].cases if item.index < 4] == list(range(0, 4, count))
    for shard in shards:
        assert {item.baseline for item in shard.cases} <= {
            None,
            *(i.name for i in shard.cases),
        }
