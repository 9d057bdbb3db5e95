#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"

// What the gem's Saver writes: .ckpt files, and the folders that hold them.

namespace tsrun::tensor_stream {

/// A stored variable. The gem states no dtype, so `load` takes the model's.
struct SavedVariable {
  std::string name;
  Shape shape;
  std::function<Tensor(DType)> load;
  std::optional<DType> dtype;  ///< That of the data, if tsrun wrote it.
};

/// Looks only at the start. False for safetensors, npz and plain JSON or YAML maps of tensors.
bool is_checkpoint(std::string_view bytes);

std::vector<SavedVariable> read_checkpoint(const std::string& path);

/// What the gem can read back. Throws for a dtype that it has no packing for, unless it
/// `states_types`: then each variable has a key `type`, which the gem passes over.
std::string checkpoint_text(const std::vector<NamedTensor>& variables, bool states_types = false);

struct SaverFolder {
  std::string model;  ///< It may not exist: the Saver can be told to write only checkpoints.
  std::optional<std::string> checkpoint;
  std::optional<std::int64_t> global_step;
};

/// Finds model.yaml and the checkpoint that model.meta names, or without that file the only or
/// latest one. Throws if `path` is no saver's folder, or if the checkpoint named is missing.
SaverFolder open_saver_folder(const std::string& path);

}  // namespace tsrun::tensor_stream
