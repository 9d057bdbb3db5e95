// NumPy's .npy and .npz, as numpy.lib.format documents them.

#include <charconv>

#include "core/memory.h"
#include "core/small_types.h"
#include "core/unicode.h"
#include "grammar/npy_header.h"
#include "io/tensors/compression.h"
#include "io/tensors/formats.h"
#include "io/tensors/zip.h"

namespace tsrun {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::string_view member_suffix = ".npy";

/// A descriptor such as "<f4", taken apart.
struct ElementFormat {
  DType dtype;
  std::size_t item_size;
  std::endian order;
  bool is_utf32 = false;
};

/// NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two opaque bytes.
char kind_letter(DType dtype) {
  if (dtype == DType::BFloat16) return 'V';
  if (dtype == DType::Bool) return 'b';
  if (dtype == DType::String) return 'S';
  return is_float(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : 'u';
}

Error unsupported(std::string_view descr, char kind) {
  if (kind == 'O') {
    return Error("the array holds pickled Python objects, which are never loaded")
        .hint("save it with a plain dtype; ragged lists become objects too");
  }
  const std::string_view name = kind == 'c'                  ? " (complex numbers)"
                                : kind == 'M' || kind == 'm' ? " (dates or durations)"
                                                             : "";
  return Error("the NumPy dtype '", abridged(descr), "'", name, " is not supported")
      .hint("convert the array with astype() before saving it");
}

ElementFormat parse_descriptor(std::string_view descr) {
  const std::string_view rest =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  if (rest.empty()) throw unsupported(descr, ' ');
  const char kind = rest[0];
  const std::endian order = descr[0] == '>' ? std::endian::big : std::endian::little;
  std::uint32_t size = 0;
  if (std::from_chars(rest.begin() + 1, rest.end(), size).ptr != rest.end() || size == 0) {
    throw unsupported(descr, kind);
  }
  if (kind == 'U') return {DType::String, std::size_t{size} * 4, order, true};
  if (kind == 'S') return {DType::String, size, order};
  for (const DType dtype : all_dtypes) {
    if (kind_letter(dtype) == kind && size_of(dtype) == size) return {dtype, size, order};
  }
  throw unsupported(descr, kind);
}

NpyHeader read_header(ByteReader& reader) {
  if (reader.take(magic.size()).view() != magic) throw Error("this is not a .npy file");
  const int version = reader.little_endian<std::uint8_t>();
  reader.skip(1);
  if (version < 1 || version > 3) {
    throw Error(".npy version ", version, " is not supported (1 to 3 are)");
  }
  const Bytes text = reader.take(version == 1 ? reader.little_endian<std::uint16_t>()
                                              : reader.little_endian<std::uint32_t>());
  const auto header = parse_npy_header(text.view());
  if (header && header->is_structured) {
    throw Error("structured arrays are not supported")
        .hint("save each field as an array of its own, with numpy.savez");
  }
  if (!header || !header->descr || !header->fortran_order || !header->shape) {
    const std::string_view shown = text.view().substr(0, 100);
    throw Error("the .npy header is corrupt: ", shown.substr(0, shown.find_last_not_of(" \n") + 1));
  }
  return *header;
}

std::string from_utf32(std::string_view item, std::endian order) {
  std::string text;
  for (std::size_t at = 0; at < item.size(); at += 4) {
    std::uint32_t code = 0;
    std::memcpy(&code, &item[at], 4);
    if (order == std::endian::big) code = __builtin_bswap32(code);
    if (!append_utf8(text, code)) throw Error("a string holds the invalid character code ", code);
  }
  return text;
}

Tensor read_strings(const Shape& shape, const ElementFormat& descriptor, std::string_view data) {
  check_data_size({DType::String, shape}, descriptor.item_size, data.size());
  std::vector<std::string> strings(element_count(shape));
  for (std::size_t i = 0; i < strings.size(); ++i) {
    const std::string_view item = data.substr(i * descriptor.item_size, descriptor.item_size);
    strings[i] = descriptor.is_utf32 ? from_utf32(item, descriptor.order) : std::string(item);
    strings[i].erase(strings[i].find_last_not_of('\0') + 1);
  }
  return Tensor::of_strings(shape, std::move(strings));
}

/// Reorders elements that lie with the first axis varying fastest.
Tensor from_fortran_order(const Tensor& stored) {
  const Shape& shape = stored.shape();
  const Ints strides = row_major_strides(shape);
  Tensor result(stored.type());
  with_element_type(stored.dtype(), [&]<class T>(T) {
    const std::span<T> out = result.elements<T>();
    Ints position(shape.size());
    std::int64_t target = 0;
    for (const T element : stored.elements<T>()) {
      out[target] = element;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        target += strides[axis];
        if (++position[axis] < shape[axis]) break;
        target -= strides[axis] * shape[axis];
        position[axis] = 0;
      }
    }
  });
  // The text of strings still belongs to `stored`.
  return stored.dtype() == DType::String ? result.clone() : result;
}

struct NpyArray {
  ElementFormat descriptor;
  Shape shape;
  bool is_transposed;  ///< The first axis varies fastest.
  Bytes data;

  /// All of it, or some of its rows.
  Tensor decode(const Shape& part, const Bytes& bytes) const {
    const Tensor stored = descriptor.dtype == DType::String
                              ? read_strings(part, descriptor, bytes.view())
                              : tensor_over({descriptor.dtype, part}, bytes, descriptor.order);
    return is_transposed ? from_fortran_order(stored) : stored;
  }
};

NpyArray read_array(const Bytes& bytes) {
  ByteReader reader(bytes, 0, "the .npy header");
  const NpyHeader header = read_header(reader);
  return {parse_descriptor(*header.descr), *header.shape,
          *header.fortran_order && header.shape->size() > 1, reader.take(reader.left())};
}

/// A row's elements lie far apart, so the array is written again, some rows at a time.
StoredRows rows_of_transposed(const NpyArray& array) {
  if (array.data.size <= small_data_bytes)
    return StoredRows({array.decode(array.shape, array.data)});
  const std::size_t item_size = array.descriptor.item_size;
  check_data_size({array.descriptor.dtype, array.shape}, item_size, array.data.size);
  const std::size_t rows = array.shape[0];
  const std::size_t width = array.data.size / item_size / rows;
  const std::size_t step = std::max<std::size_t>(4 * data_piece_bytes / (width * item_size), 1);
  RowSpool spool;
  for (std::size_t first = 0; first < rows; first += step) {
    Shape part = array.shape;
    part[0] = static_cast<std::int64_t>(std::min(step, rows - first));
    const std::size_t strip = part[0] * item_size;
    const Bytes strips{allocate_bytes(width * strip), width * strip};
    for (std::size_t i = 0; i < width; ++i)
      copy_all(array.data.slice((i * rows + first) * item_size, strip),
               strips.data.get() + i * strip);
    spool.add(array.decode(part, strips));
  }
  return spool.finish();
}

/// Always version 1: with the limit on rank, no header outgrows it.
std::string header_for(const std::string& descr, const Shape& shape) {
  constexpr std::size_t alignment = 64;
  const std::string sizes = cat(shape);
  std::string text = cat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
                         sizes.substr(1, sizes.size() - 2), shape.size() == 1 ? "," : "", "), }");
  std::string header = cat(magic, '\1', '\0');
  const std::size_t unpadded = header.size() + 2 + text.size() + 1;
  text.append((alignment - unpadded % alignment) % alignment, ' ') += '\n';
  append_little_endian<std::uint16_t>(header, text.size());
  return header + text;
}

/// As Unicode if every string is text, and otherwise as bytes.
Pieces encode_strings(const Tensor& tensor) {
  std::vector<std::string> items(tensor.count());
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = tensor.string_at(i);
  const bool is_text = std::ranges::all_of(items, is_utf8);
  std::size_t width = is_text ? 4 : 1;
  for (std::string& item : items) {
    if (item.ends_with('\0')) {
      throw Error("NumPy's formats cannot hold a string that ends in a zero byte")
          .hint("write .json instead");
    }
    if (is_text) {
      const std::u32string codes = code_points(item);
      item.assign(reinterpret_cast<const char*>(codes.data()), codes.size() * 4);
    }
    width = std::max(width, item.size());
  }
  std::string bytes = header_for(is_text ? cat("<U", width / 4) : cat("|S", width), tensor.shape());
  for (const std::string& item : items) bytes.append(item).append(width - item.size(), '\0');
  Pieces file;
  file.add(std::move(bytes));
  return file;
}

/// Whether a member is one of the extras that archiving tools add.
bool is_clutter(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

TypeAndSize read_member_head(const Bytes& archive, const ZipMember& member) {
  constexpr std::size_t longest_header = 1 << 16;
  const Bytes start = unzip_start(archive, member, longest_header);
  const NpyArray array = read_array(start);
  const TensorType type{array.descriptor.dtype, array.shape};
  const std::size_t bytes = member.size - (start.size - array.data.size);
  check_data_size(type, array.descriptor.item_size, bytes);
  return {type, bytes};
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(magic); }

Tensor decode_npy(const Bytes& bytes) {
  const NpyArray array = read_array(bytes);
  return array.decode(array.shape, array.data);
}

StoredRows npy_rows(const Bytes& bytes) {
  const NpyArray array = read_array(bytes);
  if (array.is_transposed) return rows_of_transposed(array);
  return {{array.descriptor.dtype, array.shape},
          array.data,
          array.descriptor.item_size,
          [array](const Shape& shape, const Bytes& rows) { return array.decode(shape, rows); }};
}

Pieces encode_npy(const Tensor& tensor) {
  check_shape(tensor.shape());
  if (tensor.dtype() == DType::String) return encode_strings(tensor);
  if (is_small(tensor.dtype())) return encode_npy(widened(tensor));
  const std::size_t size = size_of(tensor.dtype());
  Pieces file;
  file.add(
      header_for(cat(size == 1 ? '|' : '<', kind_letter(tensor.dtype()), size), tensor.shape()));
  file.add(tensor);
  return file;
}

StoredTensors read_npz(const TensorFile& file) {
  const std::vector<ZipMember> members = zip_members(file.bytes);
  const auto is_array = [](const ZipMember& member) {
    return member.name.ends_with(member_suffix) && !is_clutter(member.name);
  };
  const bool has_arrays = std::ranges::any_of(members, is_array);
  StoredTensors tensors;
  for (const ZipMember& member : members) {
    std::string key = member.name;
    if (is_clutter(key)) continue;
    if (key.ends_with("data.pkl") && !has_arrays) {
      throw Error("this is a PyTorch checkpoint, which is a pickle and is never loaded")
          .hint("save the tensors with safetensors.torch.save_file");
    }
    if (is_array(member)) key.resize(key.size() - member_suffix.size());
    const auto load = [archive = file.bytes, member] {
      return Literal{decode_npy(unzip(archive, member, inflate_raw))};
    };
    const auto open_rows = [archive = file.bytes, member] {
      return npy_rows(unzip(archive, member, inflate_to_spool));
    };
    const auto read_head = [archive = file.bytes, member] {
      return read_member_head(archive, member);
    };
    tensors.push_back({.key = key,
                       .load = load,
                       .is_tensor = is_array(member) || !has_arrays,
                       .open_rows = open_rows,
                       .read_head = read_head});
  }
  return tensors;
}

Pieces write_npz(const std::vector<NamedTensor>& tensors) {
  ZipWriter archive;
  for (const auto& [name, tensor] : tensors) {
    archive.add(cat(name, member_suffix), encode_npy(tensor));
  }
  return archive.finish();
}

}  // namespace tsrun
