#include "tests/support/command.h"

#include <sys/wait.h>

#include "tests/support/files.h"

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

}  // namespace tsrun
