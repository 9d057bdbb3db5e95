#pragma once

#include "tools/ranks/ranks.h"

namespace tsrun::mpi {

/// Whether mpirun, srun or the like started this process.
bool was_launched();

/// Asks the other ranks of this host, once MPI has started.
Seat find_seat();

}  // namespace tsrun::mpi
