// One work-item for each of COUNT points. STORE(i) computes point i and writes it.

kernel void NAME(PARAMETERS) {
  const INDEX i = get_global_id(0);
  if (i < COUNT) STORE(i);
}
