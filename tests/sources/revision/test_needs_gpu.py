from pathlib import Path

import pytest

from adaptbench.cpp import gpus
from adaptbench.errors import NoGpuError
from adaptbench.settings import Settings
from adaptbench.sources.revision import needs_gpu


def test_the_lack_of_a_gpu_is_found_before_the_build(repo):
    repo.env["CUDA_VISIBLE_DEVICES"] = ""
    (repo.folder / "bench_k.cu").write_text("#include <adaptbench.hpp>\nADAPTBENCH(k);")
    error = repo.run("main", ".", "--build", "touch built", expect=2).stderr
    assert "bench_k.cu needs a GPU" in error and "Building" not in error


@pytest.mark.parametrize(
    ("text", "filter", "is_refused"),
    [
        ("ADAPTBENCH(k);", "k", True),
        ("@ab.benchmark(axes={'n': [2 ** 20]})\ntorch.rand(1, device='cuda')", None, True),
        ('ADAPTBENCH(k).device("cpu");', None, False),
        ("ADAPTBENCH(k).device(where);", None, False),
        ("#ifdef __CUDACC__\nADAPTBENCH(k);", None, False),
        ("@ab.benchmark(**HOST)", None, False),
        ("MY_BENCHMARK(k);", None, False),
    ],
)
def test_only_what_is_sure_to_need_one_is_refused(repo, monkeypatch, text, filter, is_refused):
    def survey(settings):
        raise NoGpuError("None")

    def refuses(*names):
        try:
            needs_gpu.require_gpu(list(map(Path, names)), repo.folder, Settings(filter=filter))
        except NoGpuError:
            return True
        return False

    monkeypatch.setattr(gpus, "visible", list)
    monkeypatch.setattr(needs_gpu, "survey", survey)
    repo.write("k.cu", text)
    assert refuses("k.cu") == refuses("build/lib.so") == is_refused
    assert refuses("k.cu", "benchmarks/bench_it.py") == (is_refused and not filter)
