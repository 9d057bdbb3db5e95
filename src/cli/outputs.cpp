#include "cli/outputs.h"

#include <filesystem>

#include "core/error.h"
#include "io/checkpoints/checkpoint.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/file_ledger.h"

namespace tsrun::cli {

void reserve_file(std::string_view option, const std::string& path, FileRole role) {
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

void reserve_outputs(const Options& options) {
  reserve_file("--dump", options.dump);
  reserve_file("--output", options.output, options.output_role);
  reserve_file("--save", options.save, FileRole::Checkpoint);

  for (const std::string& path : options.profile_files) reserve_file("--profile-out", path);

  check_checkpoint_name(options.save);
}

}  // namespace tsrun::cli
