#include "io/tensors/onnx_tensor.h"

#include <charconv>
#include <filesystem>
#include <map>

#include "core/small_types.h"
#include "io/file.h"
#include "io/protobuf/onnx_schema.h"
#include "io/tensors/binary.h"

namespace tsrun::onnx {
namespace {

namespace fs = std::filesystem;
using protobuf::Message;

std::uint64_t read_size(const std::string& text, std::string_view key) {
  std::uint64_t size = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (status != std::errc() || end != text.data() + text.size())
    throw Error("its external ", key, " is '", text, "', which is no size");
  return size;
}

/// A model from a stranger must not be able to read other files, by .. or by a link. Caches keep a
/// model and its data as links into one other folder, so that of the model's real file counts too.
std::string confined(const std::string& location, const std::string& model_path) {
  const auto is_inside = [](const fs::path& relative) {
    return !relative.empty() && !relative.is_absolute() && *relative.begin() != "..";
  };
  std::error_code ignored;
  const fs::path model = fs::absolute(model_path, ignored);
  const fs::path real = fs::weakly_canonical(model.parent_path() / location, ignored);
  const bool stays =
      is_inside(real.lexically_relative(fs::weakly_canonical(model.parent_path(), ignored))) ||
      real.parent_path() == fs::weakly_canonical(model, ignored).parent_path();
  if (!is_inside(fs::path(location).lexically_normal()) ||
      location.find('\0') != std::string::npos || !stays) {
    throw Error("its external file '", location, "' lies outside the model's folder")
        .hint("put the file beside the model");
  }
  return beside(model_path, location);
}

Bytes external_bytes(const Message& tensor, std::size_t needed, const std::string& model_path) {
  std::map<std::string, std::string> entries;
  for (const Message& entry : tensor.messages(TensorProto::external_data))
    entries[entry.text(StringEntry::key)] = entry.text(StringEntry::value);
  const std::string path = confined(entries["location"], model_path);
  const Bytes file = read_file(path);
  const std::uint64_t offset =
      entries.contains("offset") ? read_size(entries["offset"], "offset") : 0;
  std::uint64_t held = file.size - std::min<std::uint64_t>(offset, file.size);
  if (entries.contains("length")) held = std::min(held, read_size(entries["length"], "length"));
  if (held < needed) {
    throw Error("it needs ", needed, " bytes, but its external file '", path, "' holds ", held,
                " bytes", offset > 0 ? cat(" from offset ", offset) : "")
        .hint(is_lfs_pointer(file.view()) ? "that file is a Git LFS pointer; run 'git lfs pull'"
                                          : "the file may be truncated");
  }
  return file.slice(std::min<std::uint64_t>(offset, file.size), needed);
}

void check_count(const TensorType& type, std::size_t found) {
  if (static_cast<std::int64_t>(found) != type.count())
    throw Error("a ", type, " needs ", counted(type.count(), "value"), ", but it has ", found);
}

/// Small integers, bools and the bits of 16-bit floats each have a whole varint.
Tensor from_integers(const TensorType& type, const Ints& values) {
  check_count(type, values.size());
  Tensor tensor(type);
  const std::size_t size = size_of(type.dtype);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::int64_t value =
        type.dtype == DType::Bool ? static_cast<std::int64_t>(values[i] != 0) : values[i];
    std::memcpy(tensor.data() + i * size, &value, size);
  }
  return tensor;
}

template <class T>
Tensor from_list(const TensorType& type, const std::vector<T>& values) {
  check_count(type, values.size());
  if constexpr (std::is_same_v<T, std::string>) {
    return Tensor::of_strings(type.shape, values);
  } else {
    return Tensor::of(type.shape, values);
  }
}

Tensor read_elements(const Message& tensor, const TensorType& type, const std::string& model_path) {
  if (type.dtype == DType::String) return from_list(type, tensor.texts(TensorProto::string_data));
  if (tensor.integer(TensorProto::data_location) == 1)
    return tensor_over(type, external_bytes(tensor, type.bytes(), model_path), std::endian::little);
  if (tensor.has(TensorProto::raw_data)) {
    const Bytes raw = tensor.bytes(TensorProto::raw_data);
    check_data_size(type, size_of(type.dtype), raw.size);
    return tensor_over(type, raw, std::endian::little);
  }
  switch (type.dtype) {
    case DType::Float32: return from_list(type, tensor.floats(TensorProto::float_data));
    case DType::Float64: return from_list(type, tensor.doubles(TensorProto::double_data));
    case DType::Int64: return from_integers(type, tensor.integers(TensorProto::int64_data));
    case DType::UInt32:
    case DType::UInt64: return from_integers(type, tensor.integers(TensorProto::uint64_data));
    default: return from_integers(type, tensor.integers(TensorProto::int32_data));
  }
}

Tensor unpacked(const Tensor& packed, const TensorType& type) {
  const int bits = bit_width_of(type.dtype);
  const auto bytes = packed.elements<std::uint8_t>();
  const int levels = 1 << bits;
  const int highest = range_of_small(type.dtype).highest;
  Tensor wide(type);
  for (std::size_t bit = 0; std::uint8_t & element : wide.elements<std::uint8_t>()) {
    const int code = bytes[bit / 8] >> bit % 8 & (levels - 1);
    element = static_cast<std::uint8_t>(code > highest ? code - levels : code);
    bit += bits;
  }
  return wide;
}

Tensor read_checked(const Message& tensor, const std::string& model_path, bool unpacks) {
  try {
    const Shape shape = tensor.integers(TensorProto::dims);
    check_shape(shape);
    const TensorType type{dtype_of_code(tensor.integer(TensorProto::data_type)), shape};
    const int bits = bit_width_of(type.dtype);
    if (bits >= 8) return read_elements(tensor, type, model_path);
    const Tensor packed =
        read_elements(tensor, {DType::UInt8, {divide_up(type.count(), 8 / bits)}}, model_path);
    return unpacks ? unpacked(packed, type) : packed;
  } catch (Error& error) {
    if (const std::string name = tensor.text(TensorProto::name); !name.empty())
      error.within(cat("tensor '", name, "'"));
    throw;
  }
}

}  // namespace

DType dtype_of_code(std::int64_t code) {
  if (code >= 0 && code < std::ssize(dtype_codes) && dtype_codes[code]) return *dtype_codes[code];
  const std::map<std::int64_t, std::string> others = {
      {14, "complex64"}, {15, "complex128"}, {27, "float6e2m3"}, {28, "float6e3m2"}};
  throw Error("unsupported dtype ", others.contains(code) ? others.at(code) : cat("number ", code))
      .as(Error::Kind::UnsupportedOp);
}

Tensor read_tensor(const Message& tensor, const std::string& model_path) {
  return read_checked(tensor, model_path, true);
}

Tensor read_packed_bytes(const Message& tensor, const std::string& model_path) {
  return read_checked(tensor, model_path, false);
}

Tensor read_sparse_tensor(const Message& sparse, const std::string& model_path) {
  const Tensor values = read_tensor(sparse.message(SparseTensorProto::values), model_path);
  const Tensor indices = read_tensor(sparse.message(SparseTensorProto::indices), model_path);
  const Shape shape = sparse.integers(SparseTensorProto::dims);
  check_shape(shape);
  const Ints strides = indices.rank() == 2 ? row_major_strides(shape) : Ints{1};
  if (indices.dtype() != DType::Int64 || values.dtype() == DType::String ||
      indices.count() != values.count() * std::ssize(strides)) {
    throw Error("a sparse tensor has the indices ", indices.type(), " for the values ",
                values.type());
  }
  Tensor dense = Tensor::zeros({values.dtype(), shape});
  const std::size_t size = size_of(values.dtype());
  const std::int64_t* coordinate = indices.elements<std::int64_t>().data();
  for (std::int64_t i = 0, count = values.count(); i < count; ++i) {
    std::uint64_t position = 0;
    for (const std::int64_t stride : strides)
      position += static_cast<std::uint64_t>(*coordinate++) * stride;
    if (position >= static_cast<std::uint64_t>(dense.count()))
      throw Error("a sparse tensor has an index outside its shape ", shape);
    std::memcpy(dense.data() + position * size, values.data() + i * size, size);
  }
  return dense;
}

bool is_tensor(std::string_view bytes) {
  // The sizes, and then the dtype.
  for (const auto& [field, wire_type] : protobuf::leading_fields(bytes, most_tensor_axes + 1)) {
    if (field != TensorProto::dims)
      return field == TensorProto::data_type && wire_type == protobuf::varint;
  }
  return false;
}

}  // namespace tsrun::onnx
