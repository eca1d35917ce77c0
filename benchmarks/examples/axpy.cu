// out = a * x + y, four floats a thread. `quads` is the number of floats over four.
extern "C" __global__ void axpy(float a, const float4* x, const float4* y, float4* out, int quads) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= quads) return;
    float4 u = x[i], v = y[i];
    out[i] = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
}
