#pragma once

#include "io/tensors/tensor_files.h"

namespace tsrun {

/// The tensors of an archive, all with keys. It may also be the .index.json of a sharded model,
/// whose `weight_map` names the file beside it that holds each.
StoredTensors open_archive(const std::string& path);

/// As its `load`, but nothing is unpacked or checked until the elements are read.
Literal load_when_read(const StoredTensor& tensor);

struct ArchiveMember {
  std::string key;
  std::optional<TensorType> type;
  std::size_t bytes = 0;  ///< Of its elements, unpacked.
  std::string problem;    ///< Why it has no type.
};

/// The same tensors, from the headers alone where the format has those.
std::vector<ArchiveMember> describe_archive(const std::string& path);

}  // namespace tsrun
