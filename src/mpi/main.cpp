// tsrun-mpi: runs a command line as one rank of a job, and ends the job with one message.

#include <unistd.h>

#include <climits>
#include <limits>

#include "cli/command_line.h"
#include "mpi/mpi_ranks.h"
#include "mpi/seat.h"
#include "tools/ranks/packing.h"

namespace tsrun::mpi {
namespace {

using Arguments = std::vector<std::string>;

/// How long a rank that has failed waits for the others, which may be deep in a computation.
constexpr double milliseconds_to_stop = 5000;

bool is_shared_out(const Arguments& arguments) {
  return !arguments.empty() &&
         (arguments[0] == "batch" || arguments[0] == "test" || arguments[0] == "train");
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

class Job {
 public:
  explicit Job(cli::Console own) : own_(std::move(own)) {}

  int run(const Arguments& arguments) {
    const bool takes_part = ranks_.leads() || is_shared_out(arguments);
    const int code = takes_part ? cli::run_command_line(arguments, console()) : 0;
    return end(ranks_.was_stopped() ? 0 : code);
  }

 private:
  cli::Console console() {
    cli::Console console = own_;
    // mpirun gives each rank a terminal to write to, wherever the output really goes.
    console.colours_out = false;
    if (ranks_.count() == 1) return console;
    console.ranks = &ranks_;
    console.err_of_rank = own_.err;
    console.on_report = [this](std::string_view text) {
      if (!ranks_.leads()) report_ += text;
      if (ranks_.leads() && !ranks_.was_stopped()) own_.err(text);
    };
    if (!ranks_.leads()) console.out = console.err = [](std::string_view) {};
    return console;
  }

  std::string signed_report() const {
    if (report_.empty()) return {};
    return cat(report_, "tsrun: rank ", ranks_.rank(), " of ", ranks_.count(), " failed, on ",
               printable(host_name()), "\n");
  }

  /// The job's exit code and message are those of the first rank that failed by itself.
  int end(int code) {
    if (code != 0) ranks_.stop_others();
    if (!ranks_.all_end_within(code != 0 ? milliseconds_to_stop
                                         : std::numeric_limits<double>::infinity())) {
      own_.err(signed_report());
      return code;  // The launcher ends the others.
    }
    for (const std::string& words : ranks_.last_words(pack({cat(code), signed_report()}))) {
      const std::vector<std::string> ending = unpack(words);
      if (ending[0] == "0") continue;
      if (ranks_.leads()) own_.err(ending[1]);
      // The first exit makes the launcher kill the others, so none may leave before that is
      // printed.
      ranks_.last_words({});
      return std::stoi(ending[0]);
    }
    ranks_.finalize();
    return cli::exit_code::success;
  }

  cli::Console own_;
  MpiRanks ranks_;
  std::string report_;  ///< Of this rank's failure, unless it is rank 0, which prints its own.
};

}  // namespace
}  // namespace tsrun::mpi

int main(int argc, char** argv) {
  using namespace tsrun;
  const mpi::Arguments arguments(argv + 1, argv + argc);
  cli::Console console = cli::Console::standard();
  // The commands that a report suggests need no ranks.
  if (console.program.ends_with("-mpi")) console.program.resize(console.program.rfind('-'));
  if (!mpi::was_launched()) return cli::run_command_line(arguments, console);
  try {
    return mpi::Job(console).run(arguments);
  } catch (const Error& error) {
    console.report(error);
    return cli::exit_code::of(error);
  }
}
