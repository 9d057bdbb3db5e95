#include "mpi/mpi_ranks.h"

#include <climits>

#include "core/error.h"
#include "core/stopwatch.h"
#include "mpi/seat.h"

namespace tsrun::mpi {
namespace {

constexpr int message_tag = 0;
constexpr int failure_tag = 1;

int count_for_mpi(std::size_t bytes) {
  if (bytes <= INT_MAX) return static_cast<int>(bytes);
  throw Error("cannot send ", byte_size(bytes), " between ranks at once; the limit is 2 GiB")
      .as(Error::Kind::Runtime);
}

MPI_Datatype type_for_mpi(DType dtype) {
  if (is_float(dtype)) return dtype == DType::Float32 ? MPI_FLOAT : MPI_DOUBLE;
  return dtype == DType::Int32 ? MPI_INT32_T : MPI_INT64_T;
}

bool is_complete(MPI_Request& request) {
  int is_done = 0;
  MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
  return is_done != 0;
}

std::vector<std::string> gather_among(MPI_Comm ranks, int count, std::string_view own) {
  const std::uint64_t own_size = own.size();
  std::vector<std::uint64_t> announced(count);
  MPI_Allgather(&own_size, 1, MPI_UINT64_T, announced.data(), 1, MPI_UINT64_T, ranks);
  std::vector<int> sizes;
  std::vector<int> starts = {0};
  for (const std::uint64_t size : announced) {
    starts.push_back(count_for_mpi(starts.back() + size));
    sizes.push_back(static_cast<int>(size));
  }
  std::string all(starts.back(), '\0');
  MPI_Allgatherv(own.data(), static_cast<int>(own_size), MPI_BYTE, all.data(), sizes.data(),
                 starts.data(), MPI_BYTE, ranks);
  std::vector<std::string> parts(count);
  for (int rank = 0; rank < count; ++rank) parts[rank] = all.substr(starts[rank], sizes[rank]);
  return parts;
}

}  // namespace

MpiRanks::MpiRanks() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  if (provided < MPI_THREAD_SERIALIZED)
    throw Error("this MPI library was built without threads").as(Error::Kind::Runtime);
  seat_ = find_seat();
  MPI_Comm_dup(MPI_COMM_WORLD, &ending_);
  sender_ = std::thread(&MpiRanks::keep_sending, this);
}

MpiRanks::~MpiRanks() { stop_sending(); }

void MpiRanks::send(int to, std::string bytes) {
  const int size = count_for_mpi(bytes.size());
  const std::lock_guard lock(mutex_);
  Outgoing& message = outgoing_.emplace_back(std::move(bytes));
  backlog_ += size;
  // A synchronous send is complete only once it is received, which makes the backlog known.
  MPI_Issend(message.bytes.data(), size, MPI_BYTE, to, message_tag, MPI_COMM_WORLD,
             &message.request);
  if (outgoing_.size() == 1) has_news_.notify_one();
}

std::optional<std::string> MpiRanks::receive(int from) {
  const std::lock_guard lock(mutex_);
  throw_if_stopped();
  int has_arrived = 0;
  MPI_Status status;
  MPI_Iprobe(from, message_tag, MPI_COMM_WORLD, &has_arrived, &status);
  if (has_arrived == 0) return std::nullopt;
  int size = 0;
  MPI_Get_count(&status, MPI_BYTE, &size);
  std::string bytes(size, '\0');
  MPI_Recv(bytes.data(), size, MPI_BYTE, from, message_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return bytes;
}

std::size_t MpiRanks::backlog_bytes() {
  const std::lock_guard lock(mutex_);
  throw_if_stopped();
  forget_delivered();
  return backlog_;
}

std::vector<std::string> MpiRanks::gather_at(std::int64_t occasion, std::string_view own) {
  const std::unique_lock lock = meet(occasion);
  return gather_among(MPI_COMM_WORLD, count(), own);
}

void MpiRanks::add_up(std::int64_t occasion, const Tensor& own, Tensor& total) {
  const std::unique_lock lock = meet(occasion);
  for (std::int64_t done = 0; done < own.count(); done += INT_MAX) {
    const std::size_t offset = done * size_of(own.dtype());
    MPI_Allreduce(own.data() + offset, total.data() + offset,
                  static_cast<int>(std::min<std::int64_t>(own.count() - done, INT_MAX)),
                  type_for_mpi(own.dtype()), MPI_SUM, MPI_COMM_WORLD);
  }
}

/// Waits until all ranks are here. A blocking call is then safe, and is faster than the other kind.
std::unique_lock<std::mutex> MpiRanks::meet(std::int64_t occasion) {
  std::unique_lock lock(mutex_);
  if (was_stopped_) throw_if_stopped();
  occasions_ = {occasion, -occasion};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, occasions_.data(), 2, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD,
                 &request);
  wait_until([&] {
    if (is_complete(request)) return true;
    throw_if_stopped();
    return false;
  });
  if (occasions_[0] == -occasions_[1]) return lock;
  throw Error("the ranks have taken different ways through the model")
      .as(Error::Kind::Runtime)
      .hint("all need the same arguments and files, and devices that round alike");
}

void MpiRanks::throw_if_stopped() {
  int has_arrived = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, failure_tag, MPI_COMM_WORLD, &has_arrived, MPI_STATUS_IGNORE);
  if (has_arrived == 0) return;
  was_stopped_ = true;
  throw Error("another rank has failed").as(Error::Kind::Runtime);
}

void MpiRanks::stop_others() {
  const std::lock_guard lock(mutex_);
  for (int other = 0; other < count(); ++other) {
    if (other == rank()) continue;
    MPI_Isend(nullptr, 0, MPI_BYTE, other, failure_tag, MPI_COMM_WORLD,
              &outgoing_.emplace_back().request);
  }
}

void MpiRanks::forget_delivered() {
  while (!outgoing_.empty() && is_complete(outgoing_.front().request)) {
    backlog_ -= outgoing_.front().bytes.size();
    outgoing_.pop_front();
  }
}

/// MPI moves a long message only during a call, and the main thread may compute for a long time.
void MpiRanks::keep_sending() {
  std::unique_lock lock(mutex_);
  while (!is_ending_) {
    forget_delivered();
    if (outgoing_.empty()) {
      has_news_.wait(lock);
    } else {
      has_news_.wait_for(lock, std::chrono::milliseconds(1));
    }
  }
}

void MpiRanks::stop_sending() {
  if (!sender_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  has_news_.notify_one();
  sender_.join();
}

bool MpiRanks::all_end_within(double milliseconds) {
  stop_sending();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(ending_, &request);
  const Stopwatch watch;
  wait_until([&] { return is_complete(request) || watch.milliseconds() > milliseconds; });
  return is_complete(request);
}

std::vector<std::string> MpiRanks::last_words(std::string_view own) {
  return gather_among(ending_, count(), own);
}

void MpiRanks::finalize() {
  for (Outgoing& message : outgoing_) MPI_Wait(&message.request, MPI_STATUS_IGNORE);
  MPI_Finalize();
}

}  // namespace tsrun::mpi
