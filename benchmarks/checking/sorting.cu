// A sort that ends as soon as its keys are in order. One block runs it, and its loop is bounded.
extern "C" __global__ void odd_even_sort(float* keys, int count) {
    for (int pass = 0, quiet = 0; pass < count + 2 && quiet < 2; pass++) {
        bool swapped = false;
        for (int i = 2 * threadIdx.x + pass % 2; i + 1 < count; i += 2 * blockDim.x) {
            const float low = keys[i], high = keys[i + 1];
            if (low > high) keys[i] = high, keys[i + 1] = low, swapped = true;
        }
        quiet = __syncthreads_or(swapped) ? 0 : quiet + 1;
    }
}

extern "C" __global__ void copy_keys(const float* from, float* to) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}
