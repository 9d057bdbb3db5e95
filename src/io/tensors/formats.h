#pragma once

#include "io/tensors/binary.h"
#include "io/tensors/stored_rows.h"
#include "io/tensors/tensor_files.h"

// The recognisers, readers and writers that the table in tensor_files.cpp lists. Their errors
// leave it to that file to name the path.

namespace tsrun {

struct TensorFile {
  std::string name;
  Bytes bytes;
  bool one_tensor_wanted = false;
};

bool is_npy(std::string_view bytes);
Tensor decode_npy(const Bytes& bytes);
StoredRows npy_rows(const Bytes& bytes);
Pieces encode_npy(const Tensor& tensor);

StoredTensors read_npz(const TensorFile& file);
Pieces write_npz(const std::vector<NamedTensor>& tensors);

bool is_safetensors(std::string_view bytes);
StoredTensors read_safetensors(const TensorFile& file);
Pieces write_safetensors(const std::vector<NamedTensor>& given);

bool is_idx(std::string_view bytes);
Tensor decode_idx(const Bytes& bytes);
StoredRows idx_rows(const Bytes& bytes);

/// Floats in [0, 1] and integers in [0, 255] keep their level; others are stretched from black to
/// white. NaN is black. Leading axes of size 1 are dropped.
std::string to_png(const Tensor& tensor);

StoredTensors read_text_tensors(const TensorFile& file);

/// Says that a file is in none of the formats.
Error unknown_format(const TensorFile& file);

}  // namespace tsrun
