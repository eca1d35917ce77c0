import pytest

from adaptbench import UsageError
from adaptbench.settings import DECLARATIONS
from adaptbench.suite.options import declare_options
from tests.support.suites import call

DEFAULTS = {"alpha": 2.0, "block_m": 64, "fused": False, "mode": "fast", "file": None}
SUITE = f"@ab.benchmark(options={DEFAULTS})\ndef axpy(state, alpha): return alpha\n"


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        ("", {}),
        ("--alpha 3", {"alpha": 3.0}),
        ("--alpha=3 --alpha -0.5", {"alpha": -0.5}),
        ("--block-m 2^7 --mode=7", {"block_m": 128, "mode": "7"}),
        ("--block_m=1 --file a=b", {"block_m": 1, "file": "a=b"}),
        ("--fused --alpha 1", {"fused": True, "alpha": 1.0}),
        ("--fused --no-fused", {}),
        ("--fused false", {}),
    ],
)
def test_a_defaults_type_decides_the_parsing(project, words, changed):
    planned = project.plan(SUITE, *words.split())
    [item] = planned.cases
    assert repr(item.options) == repr(DEFAULTS | changed)
    assert planned.custom_settings == item.options
    assert call(item) == item.options["alpha"]


def test_the_flag_beats_the_config_which_may_also_serve_other_files(project):
    config = {"alpha": 5, "block_m": 1, "elsewhere": 1}
    planned = project.plan(SUITE, "--block-m=2", config_options=config)
    assert repr(planned.cases[0].options) == repr(DEFAULTS | {"alpha": 5.0, "block_m": 2})


def test_benchmarks_that_differ_in_an_option_are_each_recorded(project):
    source = SUITE + "ab.benchmark(name='scale', options={'alpha': 1.0})(lambda state: 0)"
    assert project.plan(source).custom_settings.items() >= {"axpy.alpha": 2.0, "scale.alpha": 1.0}.items()
    assert project.plan(source, "--alpha=4").custom_settings["alpha"] == 4


@pytest.mark.parametrize(
    ("words", "config", "message"),
    [
        ("--alpah 3", {}, "Unknown option --alpah. Did you mean --alpha?"),
        ("--noise-tolerance=3", {}, "Did you mean --noise-tolerance-percent?"),
        ("-o new.json", {}, "Unknown option -o. Did you mean --json-out?"),
        ("-z", {}, "Unknown option -z"),
        ("--alpha", {}, "--alpha needs a value"),
        ("--alpha --fused", {}, "--alpha needs a value"),
        ("--alpha nan", {}, "--alpha must be a finite number, not 'nan'"),
        ("--block-m 1.5", {}, "whole number"),
        ("--block-m 2^80", {}, "64 bits"),
        ("--fused=maybe", {}, "true or false"),
        ("--fused stray", {}, "Unexpected argument 'stray'"),
        ("", {"alpah": 1}, "Did you mean alpha?"),
        ("", {"block_m": True}, "whole number"),
        ("", {"mode": [1]}, "must be a string"),
    ],
)
def test_a_bad_option_is_refused(project, words, config, message):
    with pytest.raises(UsageError) as caught:
        project.plan(SUITE, *words.split(), config_options=config)
    assert message in str(caught.value)


def test_an_option_may_not_have_the_name_of_any_setting():
    for name in (*DECLARATIONS, "no_hot", "no_trace_kernels", "help"):
        with pytest.raises(UsageError, match=f"The option {name} would hide adaptbench's own --"):
            declare_options({name: 1})
