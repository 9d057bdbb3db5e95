// Reduces LENGTH elements to each of RESULTS results, in a fixed order and without atomics.
//
// LANES work-items share a result: each takes every LANES-th element, and then they combine as a
// tree. A long reduction is cut into SPLITS chunks of CHUNK elements, whose results a second run of
// this kernel reduces. ELEMENT(result, i) and POSITION(result, i) give an element of type T, and
// STORE(result, split, value, position) takes a result.
//
// Without FINDS_POSITION, COMBINE(a, b) joins two values. With it, BEATS(a, b) compares them.

#if FINDS_POSITION
// A NaN beats any number, and among equals the first wins.
#define ABSORB(value, position, other, other_position)                                     \
  if (value != value ? other != other && other_position < position                         \
                     : other != other || BEATS(other, value) ||                            \
                           (other == value && other_position < position)) {                \
    value = other;                                                                         \
    position = other_position;                                                             \
  }
#else
#define ABSORB(value, position, other, other_position) value = COMBINE(value, other)
#endif

ENTRY {
  // Neighbouring work-items must read neighbouring elements: of one result, or of adjacent ones.
  const uint slots = GROUP / LANES;
  const uint lane = LANES_ARE_NEIGHBOURS ? id % LANES : id / slots;
  const uint slot = LANES_ARE_NEIGHBOURS ? id / LANES : id % slots;
  const INDEX split = group % SPLITS;
  const INDEX result = group / SPLITS * slots + slot;

  T total = START;
  INDEX position = (INDEX)-1;
  if (result < RESULTS) {
    const INDEX end = min((INDEX)LENGTH, (split + 1) * CHUNK);
    // Summing in runs keeps the rounding error of a long float sum small.
    for (INDEX run = split * CHUNK + lane; run < end; run += 32 * LANES) {
      const INDEX run_end = min(end, run + 32 * LANES);
      T part = START;
      INDEX part_position = (INDEX)-1;
      for (INDEX i = run; i < run_end; i += LANES) {
        const T element = ELEMENT(result, i);
        ABSORB(part, part_position, element, POSITION(result, i));
      }
      ABSORB(total, position, part, part_position);
    }
  }

#if LANES > 1
  local T* const totals = (local T*)local_room;
  local INDEX* const positions = (local INDEX*)(local_room + GROUP);
  for (uint width = LANES / 2; width > 0; width /= 2) {
    if (lane >= width && lane < 2 * width) {
      totals[id] = total;
      if (FINDS_POSITION) positions[id] = position;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < width) {
      const uint partner = id + width * (LANES_ARE_NEIGHBOURS ? 1 : slots);
      ABSORB(total, position, totals[partner], positions[partner]);
    }
  }
#endif
  if (lane == 0 && result < RESULTS) STORE(result, split, total, position);
}

#undef ABSORB
