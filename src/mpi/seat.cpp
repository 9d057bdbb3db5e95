#include "mpi/seat.h"

#include <mpi.h>
#include <sched.h>

#include <cstdlib>

#include "core/error.h"
#include "kernels/cpu/thread_pool.h"

namespace tsrun::mpi {
namespace {

bool has_variable(const char* name) { return std::getenv(name) != nullptr; }

/// It is settled at the first call, because starting MPI as a lone process sets such variables too.
bool has_process_manager() {
  static const bool has_one =
      has_variable("OMPI_COMM_WORLD_SIZE") || has_variable("PMIX_RANK") || has_variable("PMI_RANK");
  return has_one;
}

/// Ranks that may run on the same cores divide them, and all of a host's divide its quota.
int share_of_cores(MPI_Comm host, int on_host, int neighbours) {
  cpu_set_t own;
  CPU_ZERO(&own);
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> all(neighbours);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, host);
  int rivals = 0;
  int earlier_rivals = 0;
  for (int rank = 0; rank < neighbours; ++rank) {
    cpu_set_t common;
    CPU_AND(&common, &own, &all[rank]);
    if (CPU_COUNT(&common) == 0 && rank != on_host) continue;
    ++rivals;
    if (rank < on_host) ++earlier_rivals;
  }
  const int usable = cpu::available_threads();
  if (usable < CPU_COUNT(&own)) return std::max(usable / neighbours, 1);
  return std::max(usable / rivals + (earlier_rivals < usable % rivals ? 1 : 0), 1);
}

}  // namespace

bool was_launched() {
  // A shell that srun started is a single task, and what is typed in it is no rank.
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return has_process_manager() || (tasks != nullptr && std::string_view(tasks) != "1");
}

Seat find_seat() {
  Seat seat;
  MPI_Comm_rank(MPI_COMM_WORLD, &seat.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &seat.ranks);
  if (seat.ranks == 1 && !has_process_manager()) {
    throw Error("srun started several tasks, but gave them no way to find each other")
        .hint("add --mpi=pmix, or start them with mpirun");
  }
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int neighbours = 0;
  MPI_Comm_rank(host, &seat.on_host);
  MPI_Comm_size(host, &neighbours);
  seat.threads = share_of_cores(host, seat.on_host, neighbours);
  MPI_Comm_free(&host);
  return seat;
}

}  // namespace tsrun::mpi
