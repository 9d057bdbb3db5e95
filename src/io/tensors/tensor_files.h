#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/convert.h"
#include "core/declared_type.h"
#include "io/file.h"

// Files of tensors. Reading goes by content, gzipped or not, except that a name may make a file a
// table. All writing goes by the name.

namespace tsrun {

class StoredRows;

struct NamedLiteral {
  std::string name;
  Literal literal;
  Span span;  ///< Of the name, in a text file.
};

using TypeAndSize = std::pair<TensorType, std::size_t>;

/// A tensor that a file holds. It is read on demand, so one that is not wanted costs nothing and
/// cannot fail.
struct StoredTensor {
  std::optional<std::string> key;  ///< None if the file is no archive.
  std::function<Literal()> load;
  Span span;
  bool is_tensor = true;  ///< Not so for a file of another kind in a zip archive.
  /// In place of `load`, if the format can leave the elements in the file.
  std::function<StoredRows()> open_rows;
  /// If `load` must read all the elements: this reads only their header.
  std::function<TypeAndSize()> read_head;
};

using StoredTensors = std::vector<StoredTensor>;

/// The members of an archive (.npz, .safetensors, or a JSON or YAML map) in the file's order, or
/// the one tensor of another file. `bytes` are those of `path`. `one_tensor_wanted` settles what
/// {"shape": [2], "data": [1, 2]} is: one tensor, or two with those names.
StoredTensors list_tensors(const Bytes& bytes, const std::string& path,
                           bool one_tensor_wanted = false);

/// The member under `key`, or else the only tensor.
const StoredTensor& pick_tensor(const StoredTensors& tensors, const std::string& path,
                                const std::optional<std::string>& key);

/// What a tensor without a key is called: its file's name, without the folder and the extensions.
std::string bare_name(const std::string& path);

/// A string scalar.
Tensor as_one_string(const Bytes& bytes);

/// For an input of that type, what a file that holds no tensors gives: its bytes for a string, and
/// for numbers a picture or a sound with the declared number of channels. Nothing for another file.
std::optional<Literal> read_for_input(const Bytes& bytes, const std::string& path,
                                      const DeclaredType& type);

/// Every tensor that list_tensors() finds.
std::vector<NamedLiteral> read_tensors(const std::string& path);
/// The same for the contents of that file.
std::vector<NamedLiteral> decode_tensors(const Bytes& bytes, const std::string& path);

/// The tensor in a file, or one from an archive: that under `key`, or the only one. An image gives
/// [height, width, channels], and a sound [samples, channels]. For a table, `key` selects columns.
Literal read_tensor(const std::string& path, const std::optional<std::string>& key = {});

/// Writes .json, .csv, .npy, .npz, .safetensors, .png or .wav. Of tensors with one name, the first
/// is written. Only samples for a .wav need a rate.
void write_tensors(const std::string& path, const std::vector<NamedTensor>& tensors,
                   std::optional<std::int64_t> sample_rate = {});

/// Throws the errors of usage that write_tensors() would, so that they can come before a long run.
void check_tensor_output(const std::string& path, std::size_t tensor_count);

}  // namespace tsrun
