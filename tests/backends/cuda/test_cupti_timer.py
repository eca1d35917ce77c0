from adaptbench.backends.cuda.timing.cupti import Activity, _readable
from adaptbench.backends.cuda.timing.cupti_timer import _between_marks, _by_name, _span_secs


def test_a_call_spans_its_first_start_to_its_last_end_between_our_marks():
    activities = [
        Activity(0, 40, "adaptbench_sweep"),
        Activity(41, 50, "adaptbench_gate"),
        Activity(1000, 9000, "long"),
        Activity(2000, 3000, "short"),
        Activity(4000, 5000, "short"),
        Activity(9100, 9200, "adaptbench_mark"),
        Activity(9300, 9400, "the user's reset"),
        Activity(9500, 9600, "adaptbench_gate"),
        Activity(9700, 9800, "adaptbench_mark"),
    ]

    busy, idle = _between_marks(activities)

    assert (_span_secs(busy), _span_secs(idle)) == (8e-6, 0)
    assert _by_name(busy, span=1) == {"long": (1, 8e-6), "short": (2, 2e-6)}


def test_kernel_names_are_demangled():
    assert _readable(b"_Z4spiny") == "spin(unsigned long long)"
    assert _readable(b"_Znonsense") == "_Znonsense"
