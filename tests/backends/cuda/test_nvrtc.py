"""The compiler needs no GPU, so all of this is real."""

import pytest

from adaptbench import cuda
from adaptbench.backends.cuda import disk_cache
from adaptbench.backends.cuda.compile import nvrtc
from adaptbench.backends.cuda.compile.parameters import KERNELS

USERS_KERNELS = {"copy": "copy", "reduce": "reduce", "series": "series<float>"}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(tmp_path / "cache"))
    compiled, real = [], nvrtc._compile
    monkeypatch.setattr(nvrtc, "_compile", lambda *args: compiled.append(args[1]) or real(*args))
    return compiled


@pytest.mark.parametrize("capability", [80, 90, 100])
@pytest.mark.parametrize("file", sorted(KERNELS.glob("*.cu")), ids=lambda file: file.name)
def test_every_kernel_compiles(file, capability):
    name = USERS_KERNELS.get(file.stem, f"adaptbench_{file.stem}")

    assert nvrtc.build(file.read_text(), name, capability, file=file).image.startswith(b"\x7fELF")


def test_a_card_newer_than_the_compiler_gets_ptx():
    assert b".entry" in nvrtc.build("__global__ void k() {}", "k", 990).image


def test_parameters_are_known_by_kind_and_size():
    source = """
        #include <cuda_fp16.h>
        struct Five { int values[5]; };
        __global__ void k(const __half* __restrict__ x, bool b, long long n, float f, double d, Five s) {}
    """

    parameters = [(p.kind, p.size) for p in nvrtc.build(source, "k", 90).parameters]

    assert parameters == [
        ("pointer", 8),
        ("integer", 1),
        ("integer", 8),
        ("float", 4),
        ("float", 8),
        ("struct", 20),
    ]


def test_an_error_holds_the_compilers_log_and_nothing_of_ours():
    with pytest.raises(cuda.CompileError) as raised:
        nvrtc.build("__global__ void k() {\n  nonesuch = 1;\n}", "k", 90)

    assert 'kernel.cu(2): error: identifier "nonesuch" is undefined' in str(raised.value)
    assert "adaptbench" not in str(raised.value)


def test_a_wrong_name_or_option_is_named():
    with pytest.raises(cuda.CompileError, match="no single __global__ function 'kk'"):
        nvrtc.build("__global__ void k() {}", "kk", 90)
    with pytest.raises(cuda.CompileError, match="--nonesuch"):
        nvrtc.build("__global__ void k() {}", "k", 90, ["--nonesuch"])


def test_the_cache_is_used_until_a_nested_header_changes(cache, tmp_path):
    file, source = tmp_path / "k.cu", '#include "outer.h"\n__global__ void k(int* x) { *x = VALUE; }'
    (tmp_path / "outer.h").write_text('#include "inner.h"')
    images = []
    for value in (1, 1, 2):
        (tmp_path / "inner.h").write_text(f"#define VALUE {value}")
        images.append(nvrtc.build(source, "k", 90, file=file).image)

    assert len(cache) == 2
    assert images[0] == images[1] != images[2]


def test_a_damaged_or_unwritable_cache_only_costs_time(cache, monkeypatch):
    image = nvrtc.build("__global__ void k() {}", "k", 90).image
    (stored,) = (disk_cache.folder() / "kernels").iterdir()
    stored.write_bytes(stored.read_bytes()[:-100])

    assert nvrtc.build("__global__ void k() {}", "k", 90).image == image
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(stored))
    assert nvrtc.build("__global__ void k() {}", "k", 90).image == image
    assert len(cache) == 3


def test_the_toolkit_is_looked_for_only_when_one_of_its_headers_is_named(tmp_path, monkeypatch):
    searches, real = [], nvrtc.libraries.toolkit_includes
    monkeypatch.setattr(nvrtc.libraries, "toolkit_includes", lambda: searches.append(1) or real())
    source = '#include "own.h"\n__global__ void k(Number x) {}'
    for header, size, searched in [
        ("using Number = int;", 4, []),
        ('#include "cuda_fp16.h"\nusing Number = __half;', 2, [1]),
    ]:
        (tmp_path / "own.h").write_text(header)
        assert nvrtc.build(source, "k", 90, file=tmp_path / "k.cu").parameters[0].size == size
        assert searches == searched
