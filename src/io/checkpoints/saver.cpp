#include "io/checkpoints/saver.h"

#include <cstdio>

#include "core/convert.h"
#include "core/error.h"
#include "core/unicode.h"
#include "io/checkpoints/gem_values.h"
#include "io/document/base64.h"
#include "io/tensors/binary.h"
#include "io/tensors/compression.h"
#include "io/tensors/tensor_text.h"
#include "io/text/encoding.h"

namespace tsrun::tensor_stream {
namespace {

constexpr std::size_t none = std::string_view::npos;

/// What a shape allows for each string, whose length it does not state.
constexpr std::size_t room_for_string = std::size_t{1} << 20;

DType packed_dtype(DType dtype) { return dtype == DType::Float16 ? DType::Float32 : dtype; }

std::size_t most_bytes(const TensorType& type) {
  if (type.dtype != DType::String) return TensorType{packed_dtype(type.dtype), type.shape}.bytes();
  return std::clamp<std::size_t>(type.count(), 1, 1024) * room_for_string;
}

Tensor load(const Doc& data, const TensorType& type) {
  const std::optional<std::string> packed = from_base64(data.as_string("'data'"));
  if (!packed) throw Error("'data' is not valid base64");
  const std::optional<Bytes> bytes = inflate_zlib(*packed, most_bytes(type));
  if (!bytes) {
    throw Error("the data is longer than the ", most_bytes(type), " bytes of a ", type)
        .hint("was it saved from a variable of another dtype?");
  }
  return unpack(bytes->view(), type);
}

const Doc& required(const Doc& map, std::string_view key, std::string_view owner) {
  map.as_map(owner);
  if (const Doc* value = field(map, key)) return *value;
  throw Error(owner, " has no '", key, "'").at(map.span());
}

SavedVariable read_saved_variable(const Doc::Entry& entry) {
  const std::string subject = cat("variable '", entry.name(), "'");
  const Doc& sizes = required(entry.value, "shape", subject);
  Shape shape;
  for (const Doc& size : sizes.as_list("'shape'")) shape.push_back(size.as_integer("a size"));
  try {
    check_shape(shape);
  } catch (Error& error) {
    error.within(subject).at(sizes.span());
    throw;
  }
  const Doc* type = field(entry.value, "type");
  return {entry.name(), shape,
          [subject, shape, data = required(entry.value, "data", subject)](DType dtype) {
            try {
              return load(data, {dtype, shape});
            } catch (Error& error) {
              error.within(subject).at(data.span());
              throw;
            }
          },
          type != nullptr ? dtype_named(type->as_string("'type'")) : std::nullopt};
}

/// As JSON has it, with escapes also for the characters that YAML refuses or takes for line ends.
std::string yaml_string(std::string_view text) {
  if (!is_utf8(text)) throw Error("a checkpoint cannot hold text that is not UTF-8");
  std::string out;
  for (const char32_t code : code_points(json_string(text))) {
    std::array<char, 11> escape{};
    std::snprintf(escape.data(), escape.size(), "\\U%08x", static_cast<unsigned>(code));
    const bool is_safe = code < 0x7f || (code >= 0xa0 && code < 0x2028);
    if (is_safe) append_utf8(out, code);
    if (!is_safe) out += escape.data();
  }
  return out;
}

std::string pack_strings(const Tensor& tensor) {
  std::vector<std::string> items(tensor.count());
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = yaml_string(tensor.string_at(i));
  return cat("--- [", join(items), "]\n");
}

std::string compressed(const Tensor& tensor, bool states_type) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) return deflate_zlib(pack_strings(tensor));
  if (!states_type && (dtype == DType::Int8 || (size_of(dtype) == 2 && dtype != DType::Float16))) {
    throw Error("a tensor_stream checkpoint cannot hold ", dtype)
        .hint("save to .npz or .safetensors");
  }
  const Tensor packed = convert(tensor, packed_dtype(dtype));
  return deflate_zlib(Bytes{packed.storage(), packed.bytes()}.view());
}

/// Whether some `data:` is followed by the base64 of a zlib header.
bool has_zlib_data(std::string_view text) {
  constexpr std::string_view key = "data:";
  for (std::size_t at = text.find(key); at != none; at = text.find(key, at + 1)) {
    const std::size_t value = text.find_first_not_of(" \t\r\n\"'|>-", at + key.size());
    const std::string_view start = value == none ? "" : text.substr(value, 2);
    if (start == "eJ" || start == "eN" || start == "eA" || start == "eF") return true;
  }
  return false;
}

/// The lines that start with a key of the outermost map.
std::vector<std::string> outer_lines(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.empty() || line.find_first_of(" \t\r#-.%") == 0;
  });
  return lines;
}

}  // namespace

bool is_checkpoint(std::string_view bytes) {
  const std::string_view start = bytes.substr(encoding_of(bytes).mark.size(), 4096);
  bool has_variables = false;
  for (const std::string& line : outer_lines(start)) {
    if (line.starts_with("variables:")) {
      has_variables = line.starts_with("variables: {}") || has_zlib_data(start);
    } else if (!line.starts_with("global_step:")) {
      return false;
    }
  }
  return has_variables && start.find(" dtype:") == none;
}

std::vector<SavedVariable> read_checkpoint(const std::string& path) {
  const Doc doc = parse_document(read_source(path));
  std::vector<SavedVariable> variables;
  for (const Doc::Entry& entry : required(doc, "variables", "a checkpoint").as_map("'variables'")) {
    variables.push_back(read_saved_variable(entry));
  }
  return variables;
}

std::string checkpoint_text(const std::vector<NamedTensor>& variables, bool states_types) {
  std::string text = variables.empty() ? "---\nvariables: {}\n" : "---\nvariables:\n";
  for (const auto& [name, tensor] : without_repeats(variables)) {
    try {
      text += cat("  ", yaml_string(name), ":\n    shape: ", tensor.shape(),
                  states_types ? cat("\n    type: ", tensor.dtype()) : "",
                  "\n    data: ", to_base64(compressed(tensor, states_types)), "\n");
    } catch (Error& error) {
      error.within(cat("variable '", name, "'"));
      throw;
    }
  }
  return text;
}

}  // namespace tsrun::tensor_stream
