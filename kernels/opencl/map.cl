// POINTS(group, id, room) computes and stores the points of one work-item. `room` is for REDUCE_ROW.

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local ulong room[ROOM];
  POINTS(get_group_id(0), get_local_id(0) % GROUP, room);  // Tells the compiler its range.
}
