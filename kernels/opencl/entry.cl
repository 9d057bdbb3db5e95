// The kernel for an ENTRY that follows other passes.

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS) {
  local ulong room[WORDS] __attribute__((aligned(1024)));
  $_entry(ARGUMENTS, get_group_id(0), get_local_id(0) % GROUP, room);
}
