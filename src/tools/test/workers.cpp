#include "tools/test/workers.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "core/error.h"
#include "core/stopwatch.h"
#include "tools/test/channel.h"

namespace tsrun {
namespace {

using Message = Workers::Message;

[[noreturn]] void serve_requests(Channel channel, const Workers::Serve& serve) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Ctrl-C reaches all processes, and is the parent's business.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_DFL);
  while (channel.fill()) {
    if (const std::optional<Message> request = channel.take()) {
      serve(*request, [&](const Message& message) { channel.write(message); });
      channel.write({});
    }
  }
  _exit(0);
}

bool has_threads() {
  std::error_code ignored;
  return std::distance(std::filesystem::directory_iterator("/proc/self/task", ignored), {}) > 1;
}

std::string cause_of_death(int status) {
  if (!WIFSIGNALED(status)) return cat("its process ended with the code ", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "its process was killed, perhaps for lack of memory";
  return cat("its process crashed: ", strsignal(WTERMSIG(status)));
}

}  // namespace

struct Workers::Worker {
  pid_t process = 0;
  Channel channel;
  std::optional<Job> job;
  Stopwatch silence;

  /// Gives its exit status.
  int stop() {
    int status = 0;
    kill(process, SIGKILL);
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
    close(channel.descriptor());
    process = 0;
    return status;
  }

  void end_job(const std::string& loss) { std::exchange(job, std::nullopt)->on_end(loss); }
};

Workers::Workers(int count, double patience, Serve serve)
    : patience_(patience), serve_(std::move(serve)), workers_(count) {}

Workers::~Workers() {
  for (Worker& worker : workers_) {
    if (worker.process != 0) worker.stop();
  }
}

void Workers::run(const std::function<bool()>& is_interrupted) {
  for (const bool is_alone = has_threads(); is_alone && !waiting_.empty(); waiting_.pop_front()) {
    if (is_interrupted()) return;
    serve_(waiting_.front().request, waiting_.front().on_message);
    waiting_.front().on_end("");
  }
  const auto is_busy = [](const Worker& worker) { return worker.job.has_value(); };
  while (!waiting_.empty() || std::ranges::any_of(workers_, is_busy)) {
    constexpr int tick_milliseconds = 50;
    advance(tick_milliseconds, is_interrupted);
    if (is_interrupted()) break;
  }
  interrupt();
}

void Workers::advance(int milliseconds, const std::function<bool()>& is_interrupted) {
  for (Worker& worker : workers_) {
    if (!worker.job && !waiting_.empty()) assign(worker);
  }
  wait_for_news(milliseconds, is_interrupted);
}

void Workers::interrupt() {
  for (Worker& worker : workers_) {
    if (!worker.job) continue;
    worker.stop();
    worker.end_job(loss_by_interruption);
  }
}

void Workers::start(Worker& worker) {
  std::array<int, 2> ends{};
  const pid_t process =
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (process < 0) {
    throw Error("cannot start a process: ", system_reason(errno))
        .as(Error::Kind::Runtime)
        .hint("try fewer with --jobs");
  }
  close(ends[process == 0 ? 0 : 1]);
  if (process == 0) serve_requests(Channel(ends[1]), serve_);
  worker.process = process;
  worker.channel = Channel(ends[0]);
}

void Workers::assign(Worker& worker) {
  if (worker.process == 0) start(worker);
  worker.job = std::move(waiting_.front());
  waiting_.pop_front();
  worker.channel.write(worker.job->request);
  worker.silence = {};
}

void Workers::receive(Worker& worker) {
  if (!worker.channel.fill()) return worker.end_job(cause_of_death(worker.stop()));
  while (const std::optional<Message> message = worker.channel.take()) {
    if (message->empty()) return worker.end_job("");
    worker.job->on_message(*message);
  }
  worker.silence = {};
}

void Workers::wait_for_news(int milliseconds, const std::function<bool()>& is_interrupted) {
  std::vector<pollfd> watched;
  watched.reserve(workers_.size());
  for (const Worker& worker : workers_)
    watched.push_back({worker.job ? worker.channel.descriptor() : -1, POLLIN, 0});
  if (poll(watched.data(), watched.size(), milliseconds) < 0 || is_interrupted()) return;
  // Judged first, since the callbacks may take long.
  std::vector<bool> is_late;
  is_late.reserve(workers_.size());
  for (const Worker& worker : workers_)
    is_late.push_back(worker.job && patience_ > 0 &&
                      worker.silence.milliseconds() > patience_ * 1000);
  for (std::size_t i = 0; i < workers_.size(); ++i) {
    if (watched[i].revents != 0) {
      receive(workers_[i]);
    } else if (is_late[i]) {
      workers_[i].stop();
      workers_[i].end_job(cat("it ran past the time limit of ", patience_, " s"));
    }
  }
}

}  // namespace tsrun
