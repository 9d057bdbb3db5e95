#include "batch/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/error.h"

namespace tsrun::batch {

namespace fs = std::filesystem;

OutputFile::OutputFile(std::string path, const std::vector<std::string>& inputs)
    : path_(std::move(path)) {
  std::error_code ignored;
  for (const std::string& input : inputs) {
    if (fs::is_regular_file(path_, ignored) &&
        fs::equivalent(path_, input == "-" ? "/dev/stdin" : input, ignored)) {
      throw Error("the output '", path_, "' is also an input").hint("write to another file");
    }
  }
  const fs::path folder = fs::path(path_).has_parent_path() ? fs::path(path_).parent_path() : ".";
  if (fs::is_directory(path_, ignored)) fail("it is a folder");
  if (!fs::is_directory(folder, ignored)) fail(cat("there is no folder '", folder.string(), "'"));
  if (access(fs::exists(path_, ignored) ? path_.c_str() : folder.c_str(), W_OK) != 0) fail();
}

void OutputFile::write(std::string_view text) {
  if (!file_) file_.reset(std::fopen(path_.c_str(), "we"));
  if (!file_ || std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
      std::fflush(file_.get()) != 0)
    fail();
}

void OutputFile::close() {
  write("");
  if (std::fclose(file_.release()) != 0) fail();
}

void OutputFile::fail(const std::string& cause) const {
  throw Error("cannot write '", path_, "': ", cause).as(Error::Kind::Runtime);
}

void OutputFile::fail() const { fail(lower_case(strerrordesc_np(errno))); }

}  // namespace tsrun::batch
