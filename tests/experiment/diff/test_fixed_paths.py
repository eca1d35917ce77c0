"""The revision's side must not reach into the working tree, by whatever means."""

import pytest

from tests.support.repositories import ONE_PASS

# Each takes its time from the file kernel.py or secs.txt in ROOT.
WAYS = {
    "spec": "spec = util.spec_from_file_location('k', f'{ROOT}/kernel.py')\n"
    "spec.loader.exec_module(module := util.module_from_spec(spec))\nSECS = module.SECS",
    "runpy": "SECS = runpy.run_path(f'{ROOT}/kernel.py')['SECS']",
    "exec": "exec(open(f'{ROOT}/kernel.py').read())",
    "data": "SECS = float(numpy.loadtxt(f'{ROOT}/secs.txt'))",
    "program": "SECS = float(subprocess.check_output(['cat', 'secs.txt'], cwd=ROOT))",
    "variable": "SECS = float(subprocess.check_output('cat \"$D\"/secs.txt', shell=True, env={'D': ROOT}))",
    "shell": "SECS = float(os.popen(f'cat \"{ROOT}\"/secs.txt').read())",
    "native": "libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)\n"
    "libc.read(libc.open(f'{ROOT}/secs.txt'.encode(), 0), text, 8)\nSECS = float(text.value)",
}
IMPORTS = "import ctypes, runpy, subprocess\nfrom importlib import util\n"


def benchmark(name, code):
    return f"@host\ndef {name}(state):\n    exec({code!r}, globals())\n    timed(state, SECS)\n"


@pytest.fixture
def slower(empty):
    for secs in ("1e-3", "5e-3"):
        empty.write("kernel.py", f"SECS = {secs}")
        empty.write("secs.txt", secs)
        if secs == "1e-3":
            empty.commit()
    return empty


@pytest.mark.parametrize("way", WAYS)
def test_a_fixed_path_to_a_changed_file_is_refused(slower, way):
    root = f"ROOT = {str(slower.folder)!r}\n" if way == "native" else "ROOT = os.environ['OUT'][::-1]\n"
    slower.env["OUT"] = str(slower.folder)[::-1]  # so that only running it can tell
    on_import = f"{WAYS[way]}\n" * (way == "spec")  # Its bytecode is then cached before anything is watched.
    slower.write("../outside/bench_it.py", IMPORTS + root + on_import + benchmark("work", WAYS[way]))
    before = slower.snapshot()
    error = slower.run("main", "../outside/bench_it.py", *ONE_PASS, expect=2).stderr
    assert "of the working tree" in error and "Find it from __file__" in error
    assert slower.snapshot() == before


@pytest.mark.parametrize(
    ("least", "run"),
    [
        (400, "state.run(lambda: next(calls) == 300 and read())"),
        (1, "state.run(lambda: time.sleep(0.06) or (next(calls) == 5 and read()))"),
        (1, "state.run(int, check=lambda: next(calls) == 0 or read())"),
    ],
    ids=["quick call", "slow call", "check"],
)
def test_a_fixed_path_that_is_taken_only_late_is_refused(slower, least, run):
    slower.env["OUT"] = str(slower.folder)[::-1]
    slower.write(
        "../outside/bench_it.py",
        f"""
        import itertools, pathlib, time

        @ab.benchmark(device="cpu", min_launches={least})
        def work(state):
            calls, read = itertools.count(), pathlib.Path(os.environ["OUT"][::-1], "secs.txt").read_text
            {run}
        """,
    )
    error = slower.run("main", "../outside/bench_it.py", *ONE_PASS, expect=2).stderr
    assert "secs.txt" in error and "Find it from __file__" in error


def test_the_cure_works_and_leaves_no_bytecode(slower):
    ways = "".join(benchmark(f"by_{way}", code) for way, code in WAYS.items())
    slower.write("bench_it.py", f"{IMPORTS}ROOT = os.path.dirname(__file__)\n{ways}")
    before = slower.snapshot()
    assert slower.ratios("main", "bench_it.py") == {f"by_{way}": 5 for way in WAYS}
    assert slower.snapshot() == before


def test_what_is_alike_in_both_trees_or_a_cache_or_only_written_may_have_a_fixed_path(slower):
    slower.write(".gitignore", ".cache\nout\njit\nlinks")
    slower.write("jit/kernel")
    slower.env["TRITON_CACHE_DIR"] = str(slower.folder / "jit")
    slower.write("links/.keep")
    slower.write(".cache/weights")
    slower.write("secs.txt", "1e-3")
    code = "open(f'{ROOT}/.cache/weights')\nopen(f'{ROOT}/out', 'w')\nopen(f'{ROOT}/out')\n" + WAYS["data"]
    code += "\nopen(os.environ['TRITON_CACHE_DIR'] + '/kernel')\nimport subprocess"
    code += "\nsys.path.append(f'{ROOT}/links')"
    code += "\nsubprocess.run('true', env=os.environ | {'PYTHONPATH': ':'.join(sys.path)})"
    slower.write("bench_it.py", f"ROOT = {str(slower.folder)!r}\n{benchmark('work', code)}")
    assert slower.ratios("main", "bench_it.py") == {"work": 1}


def test_an_ignored_program_is_refused_unless_it_is_shared_or_only_prose_has_changed(slower):
    slower.write(".git/info/exclude", "build")
    slower.write("build/program", "#!/bin/sh\necho 1e-3")
    (slower.folder / "build/program").chmod(0o755)
    slower.env["PATH"] += f":{slower.folder / 'build'}"
    slower.write(
        "bench_it.py", IMPORTS + benchmark("work", "SECS = float(subprocess.check_output('program'))")
    )
    assert "--share build/program" in slower.run("main", "bench_it.py", expect=2).stderr
    assert slower.ratios("main", "bench_it.py", "--share", "build/program") == {"work": 1}
    slower.commit()
    slower.write("README.md")
    assert slower.ratios("main", "bench_it.py") == {"work": 1}


def test_no_timed_call_is_watched(slower):
    """A hook that hears of opened files also hears of every id() and sys._getframe(), and slows them."""
    source = """
        import kernel

        @host
        def work(state):
            timed(state, 5e-3 if "ADAPTBENCH_DIFF_LOG" in os.environ else 1e-3)
    """
    slower.write("bench_it.py", source)
    (pair,) = slower.compare("main", "bench_it.py", *ONE_PASS)["comparisons"]
    assert [pair["base_secs"], pair["new_secs"]] == pytest.approx([1e-3, 1e-3])
