#include "cli/outputs.h"

#include <filesystem>

#include "core/error.h"
#include "formats/checkpoint.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/file_ledger.h"

namespace tsrun::cli {
namespace {

void reserve(std::string_view option, const std::string& path, FileRole role = FileRole::Plain) {
  if (path.empty() || path == "-") return;
  check_links_in_confinement(path);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    throw Error("cannot write: this is a folder").in_file(path).as(Error::Kind::Runtime);
  if (!std::filesystem::is_directory(folder_of(path), ignored)) {
    throw Error("cannot write: there is no folder '", folder_of(path), "'")
        .in_file(path)
        .as(Error::Kind::Runtime);
  }
  const InRole in_role(role);
  reserve_output(option, path);
}

}  // namespace

void reserve_outputs(const Options& options) {
  reserve("--dump", options.dump);
  reserve("--output", options.output,
          options.baseline.empty() ? FileRole::Plain : FileRole::Baseline);
  reserve("--save", options.save, FileRole::Checkpoint);
  reserve("--metrics", options.metrics, FileRole::Metrics);
  reserve("--junit", options.junit);
  for (const std::string& path : options.profile_files) reserve("--profile-out", path);

  check_checkpoint_name(options.save);
  require_extension(options.metrics, "--metrics writes JSON Lines or HTML",
                    {".jsonl", ".ndjson", ".txt", ".html"});
  require_extension(options.junit, "--junit writes XML", {".xml"});
}

}  // namespace tsrun::cli
