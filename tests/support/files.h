#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/error.h"
#include "io/file.h"

namespace tsrun {

/// A new folder that is removed, with all that it holds, at the end of its scope.
class TempDir {
 public:
  TempDir() : root_(std::filesystem::temp_directory_path() / "tsrun-test-XXXXXX") {
    REQUIRE(mkdtemp(root_.data()) != nullptr);
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  /// The path of `name` in the folder; without a name, of the folder itself.
  std::string path(std::string_view name = {}) const {
    return name.empty() ? root_ : cat(root_, "/", name);
  }

  /// Writes a file, and the folders that lead to it. Returns its path.
  std::string write(std::string_view name, std::string_view bytes) const {
    std::string file = path(name);
    std::filesystem::create_directories(std::filesystem::path(file).parent_path());
    write_file(file, {bytes});
    return file;
  }

  std::string read(std::string_view name) const {
    return std::string(read_file(path(name)).view());
  }

 private:
  std::string root_;
};

/// The Error that `action` throws. The test fails if it throws none.
template <class Action>
Error error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  FAIL("expected an error, but none was thrown");
  return Error("no error");
}

/// Checks that the report of `error`, with its place and hints, contains `text`.
inline void check_says(const Error& error, std::string_view text) {
  const std::string report = error.render();
  CHECK_MESSAGE(report.find(text) != std::string::npos, cat("no \"", text, "\" in:\n", report));
}

}  // namespace tsrun
