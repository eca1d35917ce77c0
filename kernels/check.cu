#include "arrays.cuh"

// All that the checks do to arrays on the GPU. It is one kernel, so that a process loads one module for them,
// and it needs no temporary arrays. adaptbench/checking/on_host.py does the same by NumPy.
enum Task { write, first_difference, count_exponents, differences };
constexpr int most_bands = 8, exponents = 2048;

struct Order {
    View first, second;
    u64 task, count, start;
    u64 keep, add, minus, flip, needs, unless;
    double rtol, limits[most_bands], atols[most_bands], typicals[most_bands];
};

// It starts as zeros, so a position counts back from the end. Doubles that are not negative order as their bits.
struct Findings {
    u64 wrong, before_end, largest, largest_share;
    double sums[7];
    u64 exponents[::exponents];
};

__device__ __noinline__ void keep_largest(u64* total, u64 own) {
    for (int step = 16; step; step /= 2) own = max(own, __shfl_xor_sync(~0u, own, step));
    if (threadIdx.x % 32 == 0 && own > *(volatile u64*)total) atomicMax(total, own);
}

template <class Number>
__device__ __noinline__ void add_up(Number* total, Number own) {
    __shared__ Number of_block;
    if (threadIdx.x == 0) of_block = 0;
    __syncthreads();
    for (int step = 16; step; step /= 2) own += __shfl_xor_sync(~0u, own, step);
    if (threadIdx.x % 32 == 0) atomicAdd(&of_block, own);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(total, of_block);
}

__device__ __forceinline__ void write_changed(const Order& order) {
    FOR_EACH(position, order.count) {
        u64 bits = bits_at(order.second, position);
        if ((!order.needs || bits & order.needs) && !(bits & order.unless))
            bits = (((bits & order.keep) | order.add) - order.minus) ^ order.flip;
        char* place = place_of(order.first, position);
        switch (order.first.size) {
            case 1: *(unsigned char*)place = bits; break;
            case 2: *(unsigned short*)place = bits; break;
            case 4: *(unsigned*)place = bits; break;
            default: *(u64*)place = bits;
        }
    }
}

__device__ __forceinline__ void find_first(const Order& order, Findings* found) {
    u64 before_end = 0;
    FOR_EACH(position, order.count) {
        if (bits_at(order.first, position) != bits_at(order.second, position))
            before_end = max(before_end, (position < order.start ? 0 : order.count) + order.start - position);
    }
    keep_largest(&found->before_end, before_end);
}

__device__ __forceinline__ void count_by_exponent(const Order& order, Findings* found) {
    __shared__ unsigned counts[exponents];
    for (int exponent = threadIdx.x; exponent < exponents; exponent += blockDim.x) counts[exponent] = 0;
    __syncthreads();
    FOR_EACH(position, order.count) {
        const double value = as_double(order.first, bits_at(order.first, position));
        if (value != 0) atomicAdd(&counts[__double2hiint(value) >> 20 & exponents - 1], 1u);
    }
    __syncthreads();
    for (int exponent = threadIdx.x; exponent < exponents; exponent += blockDim.x)
        if (counts[exponent]) atomicAdd(&found->exponents[exponent], (u64)counts[exponent]);
}

__device__ __forceinline__ void sum_differences(const Order& order, Findings* found) {
    const bool are_whole = order.first.format >= signed_whole && order.second.format >= signed_whole;
    u64 wrong = 0, before_end = 0;
    double largest = 0, largest_share = 0, sums[7] = {};
    FOR_EACH(position, order.count) {
        const u64 one = bits_at(order.first, position), other = bits_at(order.second, position);
        const double got = as_double(order.first, one), want = as_double(order.second, other);
        double error = got != want ? got - want : 0;  // Equal infinities do not differ, and NaN always does.
        if (are_whole) error = (long long)((u64)as_whole(order.first, one) - (u64)as_whole(order.second, other));
        double atol = order.atols[0], typical = order.typicals[0];
        const bool is_low = fabs(want) < order.limits[0] || isinf(order.limits[0]);
        if (!is_low) {
#pragma unroll 1
            for (int band = 1; band < most_bands; ++band)
                if (fabs(want) >= order.limits[band - 1]) atol = order.atols[band], typical = order.typicals[band];
        }
        if (!isfinite(error) || fabs(error) > atol + order.rtol * fabs(want))
            ++wrong, before_end = max(before_end, order.count - position);
        largest = fmax(largest, fabs(error));
        if (!isfinite(error)) continue;
        sums[6] += 1;
        if (is_low) sums[4] += fabs(error), sums[5] += 1;
        const double weight = 1 / (fabs(want) + typical);
        if (weight == 0 || !isfinite(weight)) continue;
        const double share = error * weight, value = want * weight;
        largest_share = fmax(largest_share, fabs(share));
        sums[0] += share, sums[1] += share * share, sums[2] += share * value, sums[3] += value * value;
    }
    add_up(&found->wrong, wrong);
    keep_largest(&found->before_end, before_end);
    keep_largest(&found->largest, __double_as_longlong(largest));
    keep_largest(&found->largest_share, __double_as_longlong(largest_share));
#pragma unroll
    for (int sum = 0; sum < 7; ++sum) add_up(&found->sums[sum], sums[sum]);
}

extern "C" __global__ void adaptbench_check(const Order order, Findings* found) {
    switch (order.task) {
        case write: return write_changed(order);
        case first_difference: return find_first(order, found);
        case count_exponents: return count_by_exponent(order, found);
        default: return sum_differences(order, found);
    }
}
