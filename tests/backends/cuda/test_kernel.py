import struct

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.compile.arguments import pack
from adaptbench.backends.cuda.compile.parameters import Parameter

SOURCE = "__global__ void scale(float* x, float by, int n) {}"


@pytest.mark.parametrize(
    ("value", "kind", "size", "expected"),
    [
        (2, "float", 4, struct.pack("f", 2)),
        (np.float32(0.5), "float", 8, struct.pack("d", 0.5)),
        (-3, "integer", 4, struct.pack("i", -3)),
        (np.int8(7), "integer", 8, struct.pack("q", 7)),
        (True, "integer", 1, b"\1"),
        (None, "pointer", 8, bytes(8)),
        (np.float16(1), "struct", 2, np.float16(1).tobytes()),
        (1.0, "half", 2, b"\x00\x3c"),
        (np.float16(1), "bfloat16", 2, b"\x80\x3f"),
        (1 + 3 / 256, "bfloat16", 2, b"\x82\x3f"),
        (1 + 1 / 256, "bfloat16", 2, b"\x80\x3f"),
        (np.uint16(0x3F80), "bfloat16", 2, b"\x80\x3f"),
    ],
)
def test_scalars_become_the_parameters_type(value, kind, size, expected):
    assert pack(value, Parameter(kind, size)) == expected


@pytest.mark.parametrize(
    ("arguments", "shape", "message"),
    [
        ((None, 1.0), {}, "takes 3 arguments, not 2"),
        ((np.zeros(4), 1.0, 4), {}, "Argument 1 of scale must be an array on the GPU"),
        ((None, 1.0, 4.5), {}, "Argument 3 of scale must be an integer"),
        ((None, 1.0, 1 << 32), {}, "fits 4 bytes, not 4294967296"),
        ((None, 1.0, 4), {"grid": 0}, "grid must be one to three positive integers"),
        ((None, 1.0, 4), {"block": 2.5}, "block must be one to three positive integers"),
    ],
)
def test_a_bad_binding_is_explained(fake_gpu, arguments, shape, message):
    with pytest.raises(ab.UsageError, match=message):
        cuda.compile(SOURCE, "scale").bind(*arguments, **{"grid": 1, "block": 1} | shape)


@pytest.mark.parametrize(
    ("element", "taken", "refused"),
    [
        ("float", ["float32", "uint8", "int32"], ["float64", "float16", "int64"]),
        ("double", ["int64"], ["float32"]),
        ("int", ["int32", "uint32", "float32", "float16"], ["int64", "int16", "float64"]),
        ("unsigned", ["int32", "float64", "uint16", "uint64"], []),
        ("__half", ["float16", "uint16"], ["float32"]),
        ("char", ["float64"], []),
        ("float4", ["float32"], []),
        ("int4", ["float16"], []),
        ("__half2", ["float16"], []),
    ],
)
def test_an_array_of_another_type_is_refused_unless_it_stands_for_bits(fake_gpu, element, taken, refused):
    kernel = cuda.compile(f"#include <cuda_fp16.h>\n__global__ void k(const {element}* x) {{}}", "k")

    for dtype in taken:
        kernel.bind(cuda.empty(4, dtype), grid=1, block=1)
    for dtype in refused:
        with pytest.raises(ab.UsageError, match=rf"must be an array of \w+, not of {dtype}"):
            kernel.bind(cuda.empty(4, dtype), grid=1, block=1)


def test_a_launch_keeps_its_arrays_alive(fake_gpu):
    launch = cuda.compile(SOURCE, "scale").bind(cuda.empty(100), 1, 100, grid=1, block=1)

    assert list(fake_gpu.allocated.values()) == [400]
    del launch
    assert fake_gpu.allocated == {}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ab.UsageError, match=r"nonesuch\.cu cannot be read"):
        cuda.compile(str(tmp_path / "nonesuch.cu"), "k")
