// Between an array of four and an aligned vector. vload4 and vstore4 would promise no alignment.
#define LOAD4(T, array, from)                                \
  const T##4 array##_vector = *(global const T##4*)(from);   \
  const T array[] = {array##_vector.x, array##_vector.y, array##_vector.z, array##_vector.w}
#define STORE4(T, array, to) *(global T##4*)(to) = (T##4)(array[0], array[1], array[2], array[3])

// Combines `total` over each LANES neighbouring work-items, and gives all of them the result.
#define REDUCE_ROW(T, COMBINE, total, LANES)                                        \
  if (LANES > 1) {                                                                  \
    local T* const row = (local T*)room + id / LANES * LANES;                       \
    const uint lane = id % LANES;                                                   \
    row[lane] = total;                                                              \
    barrier(CLK_LOCAL_MEM_FENCE);                                                   \
    if (LANES > 16) {                                                               \
      if (lane < 16) {                                                              \
        for (uint j = 16; j < LANES; j += 16) total = COMBINE(total, row[lane + j]); \
        row[lane] = total;                                                          \
      }                                                                             \
      barrier(CLK_LOCAL_MEM_FENCE);                                                 \
    }                                                                               \
    total = row[0];                                                                 \
    for (uint j = 1; j < (LANES < 16 ? LANES : 16); ++j) total = COMBINE(total, row[j]); \
    barrier(CLK_LOCAL_MEM_FENCE);                                                   \
  }
