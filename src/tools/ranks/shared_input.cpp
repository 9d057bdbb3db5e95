#include "tools/ranks/shared_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "core/error.h"
#include "core/stopwatch.h"
#include "io/file.h"

namespace tsrun {
namespace {

constexpr std::size_t relayed_block_bytes = std::size_t{64} << 10;
/// A reader that finds the pipe empty runs the rows that it has, which would make batches small.
constexpr int relay_pipe_bytes = 1 << 20;
constexpr double most_milliseconds_held_back = 250;

Error sharing_failure() {
  return Error("cannot share the input among the ranks: ", system_reason(errno))
      .as(Error::Kind::Runtime);
}

void make_standard_input(int descriptor) {
  if (dup2(descriptor, STDIN_FILENO) < 0) throw sharing_failure();
  close(descriptor);
}

}  // namespace

void copy_standard_input(Ranks& ranks) {
  const std::string bytes = ranks.gather(ranks.leads() ? read_file("-").view() : "")[0];
  const int copy = memfd_create("standard input", 0);
  if (copy < 0) throw sharing_failure();
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written =
        pwrite(copy, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
    if (written < 0) throw sharing_failure();
    done += written;
  }
  make_standard_input(copy);
}

bool is_file_on_all(Ranks& ranks, const std::string& path) {
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(path, failure);
  const std::string own = failure || is_standard_input(path) ? "" : cat(size);
  const std::vector<std::string> sizes = ranks.gather(own);
  return !own.empty() && std::ranges::count(sizes, own) == ranks.count();
}

InputRelay::InputRelay(Ranks& ranks, const std::string& path)
    : ranks_(ranks), path_(path), source_(ranks.leads() ? open_for_reading(path) : Descriptor()) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw sharing_failure();
  make_standard_input(ends[0]);
  sink_ = ends[1];
  fcntl(sink_, F_SETFL, O_NONBLOCK);
  fcntl(sink_, F_SETPIPE_SZ, relay_pipe_bytes);  // A smaller one works too.
  thread_ = std::thread(&InputRelay::run, this);
}

InputRelay::~InputRelay() {
  must_stop_ = true;
  thread_.join();
}

void InputRelay::check() const {
  if (read_error_ == 0) return;
  throw Error("cannot read the file: ", system_reason(read_error_)).in_file(display_name(path_));
}

/// An empty block is the end.
void InputRelay::run() {
  while (true) {
    const std::string block = ranks_.leads() ? read_block() : receive_block();
    // The others come first, since rank 0 waits for their results once it has seen their rows.
    for (int rank = 1; ranks_.leads() && !must_stop_ && rank < ranks_.count(); ++rank)
      ranks_.send(rank, block);
    if (block.empty()) break;
    deliver(block);
    wait_until([this, held = Stopwatch()] {
      return may_go_on_ || must_stop_ || held.milliseconds() > most_milliseconds_held_back;
    });
  }
  close(sink_);
}

std::string InputRelay::read_block() {
  std::string block(relayed_block_bytes, '\0');
  while (wait_for(source_.get(), POLLIN)) {
    const ssize_t size = read(source_.get(), block.data(), block.size());
    if (size >= 0) return block.substr(0, size);
    if (errno == EINTR || errno == EAGAIN) continue;
    read_error_ = errno;
    break;
  }
  return {};
}

std::string InputRelay::receive_block() {
  std::optional<std::string> block;
  try {
    wait_until([&] { return must_stop_ || (block = ranks_.receive(0)); });
  } catch (const Error&) {
    return {};  // The job has failed, which the main thread finds out for itself.
  }
  return block.value_or("");
}

void InputRelay::deliver(std::string_view block) const {
  while (!block.empty() && wait_for(sink_, POLLOUT))
    block.remove_prefix(std::max<ssize_t>(write(sink_, block.data(), block.size()), 0));
}

/// False if the relay must stop first.
bool InputRelay::wait_for(int descriptor, short event) const {
  constexpr int tick_milliseconds = 50;
  pollfd request{descriptor, event, 0};
  while (!must_stop_) {
    if (poll(&request, 1, tick_milliseconds) > 0) return true;
  }
  return false;
}

}  // namespace tsrun
