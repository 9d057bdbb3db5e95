// safetensors: the length of a JSON header in eight bytes, that header, and then the data.

#include <numeric>

#include "core/small_types.h"
#include "core/unicode.h"
#include "io/document/json_reader.h"
#include "io/tensors/formats.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

constexpr std::string_view metadata_key = "__metadata__";
constexpr std::uint64_t largest_header = 100'000'000;

/// Where the header says that a tensor is.
struct Slot {
  std::string name;
  std::string dtype;
  Shape shape;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

constexpr auto float8_codes =
    std::to_array<std::pair<DType, std::string_view>>({{DType::Float8E4M3, "F8_E4M3"},
                                                       {DType::Float8E4M3UZ, "F8_E4M3FNUZ"},
                                                       {DType::Float8E5M2, "F8_E5M2"},
                                                       {DType::Float8E5M2UZ, "F8_E5M2FNUZ"},
                                                       {DType::Float8E8M0, "F8_E8M0"}});

std::string code_of(DType dtype) {
  for (const auto& [own, code] : float8_codes) {
    if (own == dtype) return std::string(code);
  }
  if (dtype == DType::Bool) return "BOOL";
  if (dtype == DType::BFloat16) return "BF16";
  return cat(is_float(dtype) ? 'F' : is_signed_integer(dtype) ? 'I' : 'U', size_of(dtype) * 8);
}

DType dtype_with_code(const std::string& code) {
  for (const auto& [dtype, own] : float8_codes) {
    if (own == code) return dtype;
  }
  for (const DType dtype : all_dtypes) {
    if (dtype != DType::String && code_of(dtype) == code) return dtype;
  }
  throw Error("the safetensors dtype '", abridged(code), "' is not supported");
}

Slot read_slot(const Doc::Entry& entry) {
  const auto field = [&](std::string_view key) -> const Doc& {
    if (const Doc* value = entry.value.find(key)) return *value;
    throw Error("'", entry.name(), "' has no '", key, "'");
  };
  const auto integers = [&](std::string_view key) {
    Ints values;
    for (const Doc& item : field(key).as_list(key)) values.push_back(item.as_integer(key));
    return values;
  };
  const Ints offsets = integers("data_offsets");
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[0] > offsets[1]) {
    throw Error("'", entry.name(), "' has the impossible data_offsets ", offsets);
  }
  return {entry.name(), field("dtype").as_string("dtype"), integers("shape"),
          static_cast<std::uint64_t>(offsets[0]), static_cast<std::uint64_t>(offsets[1])};
}

std::vector<Slot> read_slots(std::string_view header) {
  try {
    const SourcePtr source = make_source("header", std::string(header));
    DocBuilder builder(source);
    if (const auto error = read_json(source->text, builder)) throw Error(*error);
    if (!builder.duplicates().empty()) throw Error(builder.duplicates().front());
    std::vector<Slot> slots;
    for (const Doc::Entry& entry : builder.root().as_map("the header")) {
      if (entry.name() != metadata_key) slots.push_back(read_slot(entry));
    }
    return slots;
  } catch (const Error& error) {
    // A line and column would be no help in a binary file.
    throw Error("the safetensors header is corrupt: ", error.message());
  }
}

/// The format demands that the tensors fill the data, with no overlap and no gap.
void check_layout(const std::vector<Slot>& slots, std::uint64_t data_size) {
  std::vector<const Slot*> in_order;
  in_order.reserve(slots.size());
  for (const Slot& slot : slots) in_order.push_back(&slot);
  std::ranges::sort(in_order, {},
                    [](const Slot* slot) { return std::pair(slot->begin, slot->end); });
  std::uint64_t end = 0;
  for (const Slot* slot : in_order) {
    if (slot->begin != end) {
      throw Error("the safetensors header is corrupt: '", slot->name, "' starts at byte ",
                  slot->begin, " of the data, but what comes before it ends at ", end);
    }
    end = slot->end;
  }
  if (end > data_size) throw truncated("the data", end, data_size);
  if (end < data_size) {
    throw Error("the file has too much data: its tensors need ", end, " bytes, but there are ",
                data_size);
  }
}

void check_storable(const NamedTensor& named) {
  if (named.tensor.dtype() == DType::String) {
    throw Error("safetensors cannot hold strings, such as '", named.name, "'")
        .hint("write .npz or .json instead");
  }
  if (named.name == metadata_key) throw Error("safetensors reserves the name ", metadata_key);
}

}  // namespace

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

StoredTensors read_safetensors(const TensorFile& file) {
  ByteReader reader(file.bytes, 0, "the safetensors header");
  const Bytes header = reader.take(reader.little_endian<std::uint64_t>());
  if (header.size > largest_header) {
    throw Error("the safetensors header has ", header.size, " bytes (the limit is 100 MB)");
  }
  const std::vector<Slot> slots = read_slots(header.view());
  const Bytes data = reader.take(reader.left());
  check_layout(slots, data.size);
  StoredTensors tensors;
  for (const Slot& slot : slots) {
    const auto open_rows = [slot, data] {
      return StoredRows::over({dtype_with_code(slot.dtype), slot.shape},
                              data.slice(slot.begin, slot.end - slot.begin), std::endian::little);
    };
    tensors.push_back({.key = slot.name,
                       .load = [open_rows] { return open_rows().whole(); },
                       .open_rows = open_rows});
  }
  return tensors;
}

Pieces write_safetensors(const std::vector<NamedTensor>& given) {
  std::vector<NamedTensor> tensors = given;
  for (auto& [name, tensor] : tensors) {
    if (bit_width_of(tensor.dtype()) < 8) tensor = widened(tensor);
  }
  // With the widest elements first, every tensor is aligned. The header keeps the given order.
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return size_of(tensors[i].tensor.dtype()); });
  Pieces data;
  std::vector<std::string> entries(tensors.size());
  for (const std::size_t i : order) {
    check_storable(tensors[i]);
    const auto& [name, tensor] = tensors[i];
    entries[i] = cat(json_string(name), R"(:{"dtype":")", code_of(tensor.dtype()), R"(","shape":)",
                     tensor.shape(), R"(,"data_offsets":[)", data.size(), ",",
                     data.size() + tensor.bytes(), "]}");
    data.add(tensor);
  }
  std::string header = cat("{", join(entries, ","), "}");
  header.append((8 - header.size() % 8) % 8, ' ');
  std::string length;
  append_little_endian<std::uint64_t>(length, header.size());
  Pieces file;
  file.add(length + header);
  file.add(data);
  return file;
}

}  // namespace tsrun
