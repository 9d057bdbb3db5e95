// The plainest work, timed to find a device's limits.
#pragma OPENCL FP_CONTRACT ON

// CHAINS independent chains of STEPS multiply-adds, on vectors of 16.
kernel void multiply_and_add(global float4* out) {
  const float factor = 1.0f / (float)(get_global_id(0) + 2);
  float16 sums[CHAINS];
  for (int i = 0; i < CHAINS; ++i)
    sums[i] = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + (float)(16 * i);
  for (int step = 0; step < STEPS; ++step) {
#pragma unroll
    for (int i = 0; i < CHAINS; ++i) sums[i] = sums[i] * factor + factor;
  }
  float16 all = 0;
  for (int i = 0; i < CHAINS; ++i) all += sums[i];
  out[get_global_id(0)] = all.lo.lo + all.lo.hi + all.hi.lo + all.hi.hi;
}

kernel void copy(global float4* out, global const float4* in) {
  out[get_global_id(0)] = in[get_global_id(0)];
}

#ifdef MMA_float16
// The same with the tensor cores' products, if ptx.cl comes first. An item's share of one is 64 multiply-adds.
kernel void multiply_halves(global float4* out) {
  const uint words[4] = {get_global_id(0), 1, 2, 3};
  float sums[CHAINS][4];
  for (int i = 0; i < CHAINS * 4; ++i) sums[i / 4][i % 4] = i;
  for (int step = 0; step < STEPS; ++step) {
#pragma unroll
    for (int i = 0; i < CHAINS; ++i) MMA_float16(sums[i], words, words[0], words[1]);
  }
  float4 all = 0;
  for (int i = 0; i < CHAINS; ++i) all += (float4)(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
  out[get_global_id(0)] = all;
}
#endif
