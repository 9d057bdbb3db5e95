#pragma once

#include "core/tensor.h"
#include "io/protobuf/message.h"

namespace tsrun::graphdef {

/// The number of a DataType such as DT_FLOAT.
std::optional<std::uint64_t> type_code_named(std::string_view name);
std::optional<DType> known_dtype(std::int64_t code);
/// Throws for a type that tsrun lacks.
DType dtype_of_code(std::int64_t code);

/// With -1 for an unknown size. Nothing if the rank is unknown.
std::optional<Ints> read_shape(const protobuf::Message& proto);
Tensor read_tensor(const protobuf::Message& proto);

}  // namespace tsrun::graphdef
