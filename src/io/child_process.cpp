#include "io/child_process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace tsrun {

ChildProcess::ChildProcess(std::vector<std::string> command, std::string_view input) {
  for (int& stream : streams_) stream = memfd_create("tsrun", MFD_CLOEXEC);
  if (std::ranges::min(streams_) < 0 ||
      pwrite(streams_[0], input.data(), input.size(), 0) != std::ssize(input)) {
    fault_ = errno != 0 ? errno : EIO;
    return;
  }
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream)
    posix_spawn_file_actions_adddup2(&actions, streams_[stream], stream);
  pid_t child = 0;
  fault_ = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  process_ = fault_ == 0 ? child : 0;
  posix_spawn_file_actions_destroy(&actions);
}

ChildProcess::~ChildProcess() {
  if (process_ > 0) kill(process_, SIGKILL);
  succeeds();
  for (const int stream : streams_) {
    if (stream >= 0) close(stream);
  }
}

bool ChildProcess::succeeds() {
  const pid_t child = std::exchange(process_, 0);
  int status = 0;
  return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

std::string ChildProcess::text_of(int stream) const {
  std::string all(std::max<off_t>(lseek(streams_[stream], 0, SEEK_END), 0), '\0');
  if (pread(streams_[stream], all.data(), all.size(), 0) != std::ssize(all))
    throw Error("cannot read what another program wrote: ", system_reason(errno))
        .as(Error::Kind::Runtime);
  return all;
}

}  // namespace tsrun
