// Copies an operand of 16-bit floats to the scratch buffer, from element START on, as lines of PADDED. Each of
// COUNT work-items takes eight elements. READ(line, along) gives a RUN of WIDTH, or zeros past a line's end.

kernel void NAME(PARAMETERS) {
  const INDEX i = min((INDEX)get_global_id(0), (INDEX)(COUNT - 1));
  ushort8 eight;
  EACH(e, 8 / WIDTH) ((RUN*)&eight)[e] = READ(i / (PADDED / 8), i % (PADDED / 8) * 8 + e * WIDTH);
  if (i == get_global_id(0)) ((global ushort8*)scratch)[START / 8 + i] = eight;
}
