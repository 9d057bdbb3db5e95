// IDX, the format of MNIST: two zero bytes, a type code, the rank, and then the sizes and the
// elements, all big-endian.

#include "io/tensors/formats.h"

namespace tsrun {
namespace {

std::optional<DType> dtype_with_code(char code) {
  switch (code) {
    case 0x08: return DType::UInt8;
    case 0x09: return DType::Int8;
    case 0x0b: return DType::Int16;
    case 0x0c: return DType::Int32;
    case 0x0d: return DType::Float32;
    case 0x0e: return DType::Float64;
    default: return std::nullopt;
  }
}

}  // namespace

bool is_idx(std::string_view bytes) {
  return bytes.size() >= 3 && bytes[0] == 0 && bytes[1] == 0 && dtype_with_code(bytes[2]);
}

StoredRows idx_rows(const Bytes& bytes) {
  ByteReader reader(bytes, 3, "the IDX header");
  TensorType type{*dtype_with_code(bytes.view()[2]), Shape(reader.little_endian<std::uint8_t>())};
  for (std::int64_t& size : type.shape) {
    size = __builtin_bswap32(reader.little_endian<std::uint32_t>());
  }
  return StoredRows::over(type, reader.take(reader.left()), std::endian::big);
}

Tensor decode_idx(const Bytes& bytes) { return idx_rows(bytes).whole().tensor; }

}  // namespace tsrun
