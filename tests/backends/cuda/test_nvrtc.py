"""The compiler needs no GPU, so all of this is real."""

import os

import pytest

from adaptbench import cuda, disk_cache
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


def test_the_users_macros_leave_the_signature_alone():
    names = ["Type", "T", "half", "scalar", "element", "pointer", "stream", "integer", "code", "kind", "tag"]
    source = "".join(f"#define {name} float\n" for name in names)
    source += "#define real double\n__global__ void k(real x, Type* y) {}"

    x, y = nvrtc.build(source, "k", 90).parameters

    assert (x.dtype, y.element.dtype) == ("float64", "float32")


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


def test_a_header_of_the_toolkit_that_changes_in_place_is_seen(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(nvrtc.libraries, "toolkit_includes", lambda: [tmp_path])
    (tmp_path / "outer.h").write_text('#include "inner.h"')
    images = []
    for value in (1, 1, 2):
        (tmp_path / "inner.h").write_text(f"#define VALUE {value}")
        images.append(
            nvrtc.build("#include <outer.h>\n__global__ void k(int* x) { *x = VALUE; }", "k", 90).image
        )

    assert len(cache) == 2
    assert images[0] == images[1] != images[2]


def test_hopper_gets_its_own_instructions():
    assert nvrtc.build('__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }', "k", 90).image


def test_the_half_types_and_what_a_pointer_points_to_are_known():
    source = """
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        struct Opaque;
        enum Mode : char {};
        __global__ void k(__half, __nv_bfloat16, Mode,
                          const volatile float*, unsigned*, __half*, Opaque*, void*) {}
    """

    half, bfloat, mode, *pointers = nvrtc.build(source, "k", 90).parameters

    assert (half.dtype, bfloat.dtype, mode.dtype) == ("float16", "bfloat16", "int8")
    assert [p.element and p.element.dtype for p in pointers] == ["float32", "uint32", "float16", None, None]


@pytest.fixture
def only_the_wheels(monkeypatch):
    """The headers of the extra cu13 or cu12, as on a machine with no toolkit."""
    folders = [folder for folder in nvrtc.libraries.toolkit_includes() if "nvidia" in folder.parts[-5:-1]]
    if not os.environ.get("ADAPTBENCH_NEEDS_COMPILERS") and not any((f / "cub").is_dir() for f in folders):
        pytest.skip("needs the extra cu13 or cu12")
    monkeypatch.setattr(nvrtc.libraries, "toolkit_includes", lambda: folders)


def test_the_extras_bring_the_headers_that_kernels_use(only_the_wheels):
    source = """
        #include <cooperative_groups.h>
        #include <cub/warp/warp_reduce.cuh>
        #include <cuda/std/cstdint>
        #include <mma.h>
        __global__ void k(cuda::std::int32_t* x) {
          __shared__ cub::WarpReduce<int>::TempStorage storage;
          *x = cub::WarpReduce<int>(storage).Sum(cooperative_groups::this_thread_block().thread_rank());
        }
    """
    assert nvrtc.build(source, "k", 90).image


def test_device_wide_cub_is_sent_to_nvcc():
    source = """
        #include <cub/device/device_reduce.cuh>
        __global__ void k(int* x, size_t bytes) { cub::DeviceReduce::Sum(nullptr, bytes, x, x, 1); }
    """
    with pytest.raises(cuda.CompileError, match=r"device_reduce\.cuh is host code.* use cuda\.build"):
        nvrtc.build(source, "k", 90)
