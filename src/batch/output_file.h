#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace tsrun::batch {

/// A file that grows as results come. An old one stays whole until the first write.
class OutputFile {
 public:
  /// Throws if it could not be written, or is one of the `inputs`, of which "-" is standard input.
  OutputFile(std::string path, const std::vector<std::string>& inputs);

  void write(std::string_view text);
  /// Creates the file if nothing was written.
  void close();

 private:
  [[noreturn]] void fail(const std::string& cause) const;
  [[noreturn]] void fail() const;

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace tsrun::batch
