// One pass of a stable merge sort of rows of LENGTH keys, with one work-item for each of COUNT.
//
// Sorted runs of WIDTH become runs of WIDTH * WAYS. An element finds its new place by counting,
// with a binary search, the elements of each other run that come before it.
// ORDER(row, i) is the position of the element that is now at place i, KEY(row, position) is its
// key of type T, BEFORE(a, b) compares keys, and STORE(row, place, position) takes the result.

kernel void NAME(PARAMETERS) {
  const INDEX item = get_global_id(0);
  if (item >= COUNT) return;
  const INDEX row = item / LENGTH;
  const INDEX i = item % LENGTH;
  const INDEX position = ORDER(row, i);
  const T key = KEY(row, position);
  const INDEX own_run = i / WIDTH * WIDTH;
  const INDEX first = i / WIDTH / WAYS * WAYS * WIDTH;

  INDEX place = first + i - own_run;
  for (INDEX way = 0, run = first; way < WAYS && run < LENGTH; ++way, run += WIDTH) {
    if (run == own_run) continue;
    INDEX low = run;
    INDEX high = min((INDEX)(run + WIDTH), (INDEX)LENGTH);
    while (low < high) {
      const INDEX middle = low + (high - low) / 2;
      const T other = KEY(row, ORDER(row, middle));
      if (run < own_run ? !BEFORE(key, other) : BEFORE(other, key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    place += low - run;
  }
  STORE(row, place, position);
}
