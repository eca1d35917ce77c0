"""cuda.build, on functions that need no GPU."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.driver.streams import timing

SOURCE = Path(__file__).with_name("functions.cu")


@pytest.fixture
def library(project):
    return cuda.build(SOURCE)


def test_it_has_the_host_functions_with_c_linkage_and_no_others(library):
    assert {name for name in vars(library) if not name.startswith("_")} == {
        *("dot", "twice_int", "twice_word", "length", "halves", "split", "on_both"),
        *("which_stream", "throws", "status"),
    }
    with pytest.raises(AttributeError, match=r"no extern \"C\" function dott. Did you mean dot\?"):
        library.dott()


def test_arguments_and_results_have_the_declared_types(library):
    x, first, second = np.arange(4, dtype=np.float32), ctypes.c_int(), np.zeros(1, np.int32)

    library.split((ctypes.c_int * 2)(5, 6), first, second)

    assert (first.value, second[0]) == (5, 6)
    assert library.dot(x, x, 4) == 14.0
    assert (library.twice_int(-4), library.twice_word(1 << 62)) == (-8, 1 << 63)
    assert (library.halves(1.0, 2), library.length(b"four"), library.status(0)) == (3.0, 4, None)


def test_a_stream_that_is_left_out_is_the_one_being_timed(library):
    bound = library.which_stream.bind(0)

    with timing(77):
        assert (bound(), library.which_stream(0, None), library.which_stream(0, 5)) == (77, 77, 5)
    assert bound() == 0


def test_mistakes_and_failures_are_named(library):
    with pytest.raises(ab.UsageError, match="Argument 2 of dot must be an array of float32, not of float64"):
        library.dot(np.ones(4, np.float32), np.ones(4), 4)
    with pytest.raises(ab.UsageError, match="dot takes 3 arguments, not 1"):
        library.dot(None)
    with pytest.raises(ab.MeasurementError, match="throws failed: std::out_of_range: beyond"):
        library.throws()
    with pytest.raises(ab.MeasurementError, match="status failed: cudaErrorMemoryAllocation"):
        library.status(2)
    with pytest.raises(ab.UsageError, match=r"nonesuch\.cu: no such file"):
        cuda.build("nonesuch.cu")


def test_a_python_benchmark_measures_it_and_records_the_build(library, project):
    project.write(f"""
        import numpy as np

        @host
        def dot(state):
            x = np.ones(100, np.float32)
            call = ab.cuda.build({str(SOURCE)!r}).dot.bind(x, x, x.size)
            state.run(call, check=lambda: call() == 100)
    """)

    assert "Building" not in project.run("bench_it.py").stderr
    (build,) = project.record()["context"]["environment"]["builds"]
    assert build["file"].endswith("functions.cu")
