#pragma once

#include <exception>
#include <functional>
#include <map>
#include <optional>

#include "core/tensor.h"

namespace tsrun {

/// Saved variables: a .safetensors file, any other archive of tensors, or the gem's .ckpt.
struct Checkpoint {
  struct Entry {
    Shape shape;
    std::optional<DType> dtype;  ///< The gem's files, and plain JSON, state none.
    /// Converts as a feed is converted.
    std::function<Tensor(DType)> load;
    std::exception_ptr fault;  ///< Why it cannot be read. That matters only once it is asked for.
  };
  /// Where a run stands: its step and seed, and how far training has come.
  using Counters = std::map<std::string, std::int64_t>;
  /// By input: the headings of the columns that it was trained on.
  using Columns = std::map<std::string, std::vector<std::string>>;

  std::string path;
  std::map<std::string, Entry> entries;
  Counters counters;
  Columns columns;
};

/// `path` may also be a folder that the gem's saver wrote.
Checkpoint read_checkpoint(const std::string& path);

/// Throws if the name promises another format than write_checkpoint() would give it.
void check_checkpoint_name(const std::string& path);

/// Writes safetensors, unless the extension is .npz, .json or .ckpt. The old file stays until the
/// new one is whole.
void write_checkpoint(const std::string& path, std::vector<NamedTensor> variables,
                      const Checkpoint::Counters& counters,
                      const Checkpoint::Columns& columns = {});

}  // namespace tsrun
