#pragma once

#include <string>
#include <string_view>

#include "io/descriptor.h"

namespace tsrun {

/// A file that is written piece by piece. The pieces go to PATH.partial, which takes the place of
/// PATH when it is complete, so a failure or a kill loses neither the old file nor the work done.
/// What write_file() would write in place is written in place here too.
class GrowingFile {
 public:
  /// Throws if it could not be written. Nothing changes before the first write.
  explicit GrowingFile(std::string path);

  /// Empty if the file is written in place.
  const std::string& partial_path() const { return partial_; }
  bool has_begun() const { return file_.get() >= 0; }

  void write(std::string_view text);
  /// Creates the file if nothing was written.
  void complete();

 private:
  void begin();

  std::string path_;
  std::string partial_;
  Descriptor file_;
};

}  // namespace tsrun
