#include "formats/graphdef/tensor.h"

#include <cstring>

#include "core/error.h"
#include "core/memory.h"
#include "formats/graphdef/schema.h"

namespace tsrun::graphdef {
namespace {

using protobuf::Message;

struct DataType {
  std::string_view name;
  std::optional<DType> dtype;
};

/// By number. That of a reference is 100 more.
constexpr std::array<DataType, 34> data_types = {{
    {"DT_INVALID"},
    {"DT_FLOAT", DType::Float32},
    {"DT_DOUBLE", DType::Float64},
    {"DT_INT32", DType::Int32},
    {"DT_UINT8", DType::UInt8},
    {"DT_INT16", DType::Int16},
    {"DT_INT8", DType::Int8},
    {"DT_STRING", DType::String},
    {"DT_COMPLEX64"},
    {"DT_INT64", DType::Int64},
    {"DT_BOOL", DType::Bool},
    {"DT_QINT8"},
    {"DT_QUINT8"},
    {"DT_QINT32"},
    {"DT_BFLOAT16", DType::BFloat16},
    {"DT_QINT16"},
    {"DT_QUINT16"},
    {"DT_UINT16", DType::UInt16},
    {"DT_COMPLEX128"},
    {"DT_HALF", DType::Float16},
    {"DT_RESOURCE"},
    {"DT_VARIANT"},
    {"DT_UINT32", DType::UInt32},
    {"DT_UINT64", DType::UInt64},
    {"DT_FLOAT8_E5M2"},
    {"DT_FLOAT8_E4M3FN"},
    {"DT_FLOAT8_E4M3FNUZ"},
    {"DT_FLOAT8_E4M3B11FNUZ"},
    {"DT_FLOAT8_E5M2FNUZ"},
    {"DT_INT4"},
    {"DT_UINT4"},
    {"DT_INT2"},
    {"DT_UINT2"},
    {"DT_FLOAT4_E2M1FN"},
}};
constexpr std::int64_t reference_offset = 100;

const DataType& data_type(std::int64_t code) {
  if (code > reference_offset) code -= reference_offset;
  return data_types[code >= 0 && code < std::ssize(data_types) ? code : 0];
}

/// The last value fills the rest, and with none all are zero.
template <class T>
std::vector<T> filled(std::vector<T> values, const TensorType& type) {
  if (std::ssize(values) > type.count()) throw Error("a ", type, " has ", values.size(), " values");
  std::size_t each = sizeof(T);
  if constexpr (std::is_same_v<T, std::string>) each += values.empty() ? 0 : values.back().size();
  check_room_for(element_count(Shape{type.count(), static_cast<std::int64_t>(each)}));
  values.resize(type.count(), values.empty() ? T() : T(values.back()));
  return values;
}

int field_of_integers(DType dtype) {
  switch (dtype) {
    case DType::Bool: return TensorProto::bool_val;
    case DType::Int64: return TensorProto::int64_val;
    case DType::UInt32: return TensorProto::uint32_val;
    case DType::UInt64: return TensorProto::uint64_val;
    default: return is_half(dtype) ? TensorProto::half_val : TensorProto::int_val;
  }
}

/// The 16-bit floats are among them, as bit patterns.
Tensor from_integers(const Message& proto, const TensorType& type) {
  Tensor tensor(type);
  const std::size_t width = size_of(type.dtype);
  std::byte* next = tensor.data();
  for (std::int64_t value : filled(proto.integers(field_of_integers(type.dtype)), type)) {
    if (type.dtype == DType::Bool) value = value != 0 ? 1 : 0;
    std::memcpy(next, &value, width);
    next += width;
  }
  return tensor;
}

Tensor from_content(const Bytes& content, const TensorType& type) {
  if (content.size != type.bytes()) {
    throw Error("a ", type, " needs ", type.bytes(), " bytes of tensor_content, but there are ",
                content.size);
  }
  const bool is_aligned =
      reinterpret_cast<std::uintptr_t>(content.data.get()) % size_of(type.dtype) == 0;
  if (is_aligned && type.dtype != DType::Bool) return {type, content.data};
  Tensor tensor(type);
  std::memcpy(tensor.data(), content.data.get(), content.size);
  if (type.dtype == DType::Bool) {
    for (std::uint8_t& flag : tensor.elements<std::uint8_t>()) flag = flag != 0 ? 1 : 0;
  }
  return tensor;
}

}  // namespace

std::optional<std::uint64_t> type_code_named(std::string_view name) {
  const bool is_reference = name.ends_with("_REF");
  name.remove_suffix(is_reference ? 4 : 0);
  const auto* found = std::ranges::find(data_types, name, &DataType::name);
  if (found == data_types.end()) return std::nullopt;
  return found - data_types.begin() + (is_reference ? reference_offset : 0);
}

std::optional<DType> known_dtype(std::int64_t code) { return data_type(code).dtype; }

DType dtype_of_code(std::int64_t code) {
  if (const std::optional<DType> dtype = known_dtype(code)) return *dtype;
  throw Error("unsupported dtype ", data_type(code).name).as(Error::Kind::UnsupportedOp);
}

std::optional<Ints> read_shape(const Message& proto) {
  if (proto.integer(ShapeProto::unknown_rank) != 0) return std::nullopt;
  Ints sizes;
  for (const Message& dim : proto.messages(ShapeProto::dim))
    sizes.push_back(std::max<std::int64_t>(dim.integer(DimProto::size), -1));
  return sizes;
}

Tensor read_tensor(const Message& proto) {
  const std::optional<Ints> shape = read_shape(proto.message(TensorProto::tensor_shape));
  if (!shape || std::ranges::count(*shape, -1) > 0) throw Error("its tensor's shape is not known");
  const TensorType type{dtype_of_code(proto.integer(TensorProto::dtype)), *shape};
  if (type.dtype == DType::String)
    return Tensor::of_strings(*shape, filled(proto.texts(TensorProto::string_val), type));
  if (const Bytes content = proto.bytes(TensorProto::tensor_content); content.size > 0)
    return from_content(content, type);
  if (type.dtype == DType::Float32)
    return Tensor::of(*shape, filled(proto.floats(TensorProto::float_val), type));
  if (type.dtype == DType::Float64)
    return Tensor::of(*shape, filled(proto.doubles(TensorProto::double_val), type));
  return from_integers(proto, type);
}

}  // namespace tsrun::graphdef
