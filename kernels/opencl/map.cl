// POINTS(group, id, room) computes and stores the points of one work-item. `room` is for REDUCE_ROW.

ENTRY { POINTS(group, id, local_room); }
