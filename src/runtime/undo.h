#pragma once

#include "runtime/workspace.h"

namespace tsrun {

/// Saves the rows that a scatter is about to overwrite in a variable, so that a run which fails can
/// still assign nothing.
class Undo {
 public:
  Undo(const Kernel& scatter, Device& device);

  /// `arguments` are the scatter's. An index that is out of range fails here, before any change.
  /// Gives whether it took a launch.
  bool save(std::span<std::byte* const> arguments, const Bindings& sizes);
  /// Puts the rows back, once the device has done or abandoned the scatter.
  void restore(std::byte* table);

 private:
  GatherKernel places_;
  Device& device_;
  std::vector<std::unique_ptr<Launch>> launches_;  ///< To save, and to restore.
  Block indices_;
  Block rows_;
  bool has_rows_ = false;
};

}  // namespace tsrun
