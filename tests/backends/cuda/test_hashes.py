"""The hashes of a kernel's machine code and launches: real cubins, launched on the fake driver."""

import ctypes
import itertools
import struct

import pytest

from adaptbench.backends.cuda.compile import nvrtc
from adaptbench.backends.cuda.profiling import launches
from adaptbench.backends.cuda.profiling.cubin import Cubin
from adaptbench.measuring.execute import execute, trace
from adaptbench.settings import resolve

SOURCE = """
__device__ __noinline__ float shifted(float x) { return x + 3.f; }
__global__ void other(float* x) { *x = 5.f; }
__global__ void scale(float* x, int n) { x[threadIdx.x] = shifted(x[n]) * 2.5f; }
"""
ADDRESS = 0x7F12_3400_0000


def code_hash(source, *options, capability=90):
    built = nvrtc.build(source, "scale", capability, options)
    return Cubin(built.image).code_hash(built.symbol)


@pytest.mark.parametrize("capability", [80, 90, 100])
@pytest.mark.parametrize("options", [(), ("-rdc=true",)])
def test_the_hash_follows_a_kernels_instructions_and_those_that_it_calls(capability, options):
    def edited(old="", new="", *more):
        return code_hash(SOURCE.replace(old, new, 1), *options, *more, capability=capability)

    assert len({edited(), edited("2.5f", "2.25f"), edited("3.f", "4.f")} - {None}) == 3
    assert edited() == edited("5.f;", "6.f;") == edited("", "// a comment\n\n", "-lineinfo")


def test_the_hash_follows_a_constants_first_value():
    source = "__constant__ int turns = 7;\n__global__ void scale(int* x) { *x = turns; }"
    assert code_hash(source) != code_hash(source.replace("7", "8"))


def test_a_launchs_cluster_size_counts_but_not_the_rest_of_its_union():
    def attributes(cluster, rest):
        values = ctypes.create_string_buffer(struct.pack("i4x3I52s", 4, cluster, 1, 1, rest))
        config = ctypes.create_string_buffer(struct.pack("40xQI", ctypes.addressof(values), 1))
        return launches._attributes(ctypes.addressof(config))

    assert attributes(2, b"a") == attributes(2, b"b") != attributes(4, b"a")


def test_a_signature_that_cannot_be_read_gives_no_launch_hash(fake_gpu):
    assert hashes(fake_gpu, "_Zunknown", struct.pack("i", 1), struct.pack("i", 2))[1] is None


def test_what_is_no_cubin_or_lacks_the_kernel_has_no_hash():
    assert Cubin(b".version 8.0").code_hash(b"scale") is None
    assert Cubin(nvrtc.build(SOURCE, "scale", 90).image).code_hash(b"absent") is None


def hashes(gpu, name, *arguments, image=None):
    gpu.cupti.arguments[name], gpu.cupti.images[name] = arguments, image
    (kernel,) = trace(lambda state: state.run(lambda: gpu.work(5e-6, 0, name)), "gpu", resolve({}), {})
    return kernel["code_hash"], kernel["launch_hash"]


def test_a_timed_run_and_a_bare_trace_record_the_same_hashes(fake_gpu):
    built = nvrtc.build(SOURCE, "scale", 90)
    name = built.symbol.decode()

    traced = hashes(fake_gpu, name, struct.pack("Q", ADDRESS), struct.pack("i", 7), image=built.image)
    assert fake_gpu.cupti.attached and traced[0] and traced[1]

    def benchmark(state):
        state.run(lambda: fake_gpu.work(5e-6, 0, name))

    (kernel,) = execute(benchmark, name="x", device="gpu", settings=resolve({}))["kernels"]
    assert (kernel["code_hash"], kernel["launch_hash"]) == traced


@pytest.mark.parametrize(
    ("name", "layout", "one", "other", "differs"),
    [
        ("triton_kernel", "Qi", (ADDRESS, 7), (ADDRESS + 4096, 7), False),
        ("triton_kernel", "Qi", (ADDRESS, 7), (ADDRESS, 8), True),
        ("triton_kernel", "Qq", (ADDRESS, 1 << 33), (ADDRESS, 1 << 34), True),
        ("triton_kernel", "Qd", (ADDRESS, 0.5), (ADDRESS, 0.25), True),
        ("_Z1k4Modei", "ii", (0, 7), (1, 7), True),  # k(Mode, int)
        # void f<Op<int, 2>>(Op<int, 2>, unsigned long), whose struct may be all padding
        ("_Z1fI2OpIiLi2EEEvT_m", "iQ", (1, 7), (2, 7), False),
        ("_Z1fI2OpIiLi2EEEvT_m", "iQ", (1, 7), (1, 8), True),
    ],
)
def test_scalars_count_but_addresses_and_structs_do_not(fake_gpu, name, layout, one, other, differs):
    first, second = (hashes(fake_gpu, name, *map(struct.pack, layout, values))[1] for values in (one, other))

    assert first and second and (first != second) == differs


def test_calls_that_differ_from_one_another_have_no_launch_hash(fake_gpu):
    steps = itertools.count()

    def call():
        fake_gpu.cupti.arguments["counts"] = [struct.pack("i", step := next(steps))]
        for name in ("counts", "steady", *["rare"] * (step % 15 == 0)):
            fake_gpu.work(5e-6, 0, name)

    kernels = trace(lambda state: state.run(call), "gpu", resolve({}), {})

    assert {k["name"]: bool(k["launch_hash"]) for k in kernels} == {
        "counts": False,
        "steady": True,
        "rare": False,
    }
