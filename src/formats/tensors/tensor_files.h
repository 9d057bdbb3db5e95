#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/convert.h"
#include "core/file.h"

// Files of tensors. Reading goes by content, gzipped or not, except that CSV goes by the extension,
// as all writing does.

namespace tsrun {

struct NamedLiteral {
  std::string name;
  Literal literal;
  Span span;  ///< Of the name, in a text file.
};

/// Every tensor of an archive (.npz, .safetensors, or a JSON or YAML map), in the file's order.
/// A file of one unnamed tensor gives that, named like the file without its extensions.
std::vector<NamedLiteral> read_tensors(const std::string& path);
/// The same for the contents of any such file but CSV.
std::vector<NamedLiteral> decode_tensors(const Bytes& bytes, const std::string& path);

/// The tensor in a .npy, IDX, JSON or YAML file, or one from an archive: that under `key`, or the
/// only one. An image gives uint8 [height, width, channels]. For CSV, `key` selects columns.
Literal read_tensor(const std::string& path, const std::optional<std::string>& key = {});

/// Writes .json, .csv, .npy, .npz, .safetensors or .png. Of tensors with one name, the first is
/// written.
void write_tensors(const std::string& path, const std::vector<NamedTensor>& tensors);

/// Throws the errors of usage that write_tensors() would, so that they can come before a long run.
void check_tensor_output(const std::string& path, std::size_t tensor_count);

}  // namespace tsrun
