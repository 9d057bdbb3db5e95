#include "mpi/seat.h"

#include <mpi.h>
#include <sched.h>

#include <cstdlib>

#include "core/error.h"
#include "kernels/cpu/thread_pool.h"

namespace tsrun::mpi {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// What the environment says of whoever started this process.
struct Launcher {
  bool exists = false;
  bool may_have_started_others = false;
  bool is_srun = false;
};

/// It is settled at the first call, because starting MPI as a lone process sets such variables too.
const Launcher& launcher() {
  static const Launcher found = [] {
    const auto is_other_than = [](const char* name, std::string_view lone) {
      return !variable(name).empty() && variable(name) != lone;
    };
    const bool has_pmi = !variable("PMI_RANK").empty();
    const bool has_own = !variable("OMPI_COMM_WORLD_SIZE").empty();
    // A shell that srun started is a single task, and what is typed in it is no rank.
    const bool is_srun = !has_own && is_other_than("SLURM_STEP_NUM_TASKS", "1");
    const bool has_others = has_own ? variable("OMPI_COMM_WORLD_SIZE") != "1"
                                    : is_srun || is_other_than("PMIX_RANK", "0") ||
                                          (has_pmi && variable("PMI_SIZE") != "1");
    return Launcher{has_own || has_pmi || is_srun || !variable("PMIX_RANK").empty(), has_others,
                    is_srun};
  }();
  return found;
}

/// Each process would do the whole job, and write the same files.
Error strangers() {
  if (launcher().is_srun) {
    return Error("srun started several tasks, but gave them no way to find each other")
        .hint("add --mpi=pmix, or start them with mpirun");
  }
  return Error("the launcher belongs to another MPI, so each process would be rank 0 of 1")
      .hint("start tsrun-mpi with the mpirun of the MPI that it was built with");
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

bool was_launched() { return launcher().exists; }

Seat find_seat() {
  Seat seat;
  MPI_Comm_rank(MPI_COMM_WORLD, &seat.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &seat.ranks);
  if (seat.ranks == 1 && launcher().may_have_started_others) throw strangers();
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
