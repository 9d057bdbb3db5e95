#include "tests/support/command.h"

#include <sys/wait.h>

#include "tests/support/files.h"
#include "tests/support/sanitizers.h"

namespace tsrun {

Outcome shell(const std::string& command) {
  const TempDir folder;
  const std::string script =
      folder.write("script", cat("cd '" TSRUN_SOURCE_DIR "' && export PATH='" TSRUN_BINARY_DIR
                                 "':\"$PATH\" || exit\n",
                                 command));
  // NOLINTNEXTLINE(bugprone-command-processor): the command is for a shell
  const int status = std::system(
      cat("sh ", script, " >", folder.path("out"), " 2>", folder.path("err"), " </dev/null")
          .c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, folder.read("out"), folder.read("err")};
}

Outcome capped_shell(const std::string& folder, const std::string& command, int gibibytes) {
  // AddressSanitizer reserves terabytes, so it must apply the cap itself. Its frames are larger,
  // too.
  const std::string memory_cap =
      is_sanitized()
          ? cat("ulimit -s 65536 && export ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=",
                gibibytes * 2048)
          : cat("ulimit -d ", gibibytes << 20);
  const TempDir scratch;
  return shell(cat("cd '", folder, "' && ", memory_cap, " && timeout -s KILL 300 sh ",
                   scratch.write("command", command)));
}

}  // namespace tsrun
