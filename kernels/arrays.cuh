// What the kernels of the checks share. adaptbench/checking/on_gpu.py has the same structures.
#pragma once

typedef unsigned long long u64;
constexpr int most_axes = 12;
enum Format { float64, float32, float16, bfloat16, float8_e5m2, float8_e4m3fn, signed_whole, unsigned_whole };

// An array of any strides, in bytes. Its innermost axis comes first.
struct View {
    char* address;
    int size, format, axes, unused;
    long long extents[most_axes], strides[most_axes];
};

#define FOR_EACH(position, count)                                                       \
    _Pragma("unroll 1") for (u64 position = (u64)blockIdx.x * blockDim.x + threadIdx.x; position < (count); \
         position += (u64)gridDim.x * blockDim.x)

__device__ __forceinline__ char* place_of(const View& view, u64 position) {
    char* place = view.address;
    if (view.axes == 1) return place + (long long)position * view.strides[0];
#pragma unroll 1  // Each copy of a 64-bit division adds to the time that a first use waits for the compiler.
    for (int axis = 0; axis < view.axes; ++axis) {
        const u64 outer = position / view.extents[axis];
        place += (long long)(position - outer * view.extents[axis]) * view.strides[axis];
        position = outer;
    }
    return place;
}

__device__ __forceinline__ u64 bits_at(const View& view, u64 position) {
    const char* place = place_of(view, position);
    switch (view.size) {
        case 1: return *(const unsigned char*)place;
        case 2: return *(const unsigned short*)place;
        case 4: return *(const unsigned*)place;
        default: return *(const u64*)place;
    }
}

__device__ __forceinline__ long long as_whole(const View& view, u64 bits) {
    const int spare = view.format == signed_whole ? 64 - 8 * view.size : 0;
    return (long long)(bits << spare) >> spare;
}

__device__ __forceinline__ float from_half(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

__device__ __forceinline__ double as_double(const View& view, u64 bits) {
    switch (view.format) {
        case float64: return __longlong_as_double(bits);
        case float32: return __uint_as_float(bits);
        case float16: return from_half(bits);
        case bfloat16: return __uint_as_float(bits << 16);
        case float8_e5m2: return from_half(bits << 8);
        case float8_e4m3fn:
            return (bits & 0x7F) == 0x7F ? from_half(0x7FFF) : 256 * from_half((bits & 0x80) << 8 | (bits & 0x7F) << 7);
        case signed_whole: return as_whole(view, bits);
        default: return bits;
    }
}
