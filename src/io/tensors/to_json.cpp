#include <unordered_set>

#include "core/text.h"
#include "io/document/base64.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

/// An empty tensor can have any number of empty rows; beyond this many it is written flat.
constexpr std::int64_t most_empty_rows = 1'000'000;

void append_element(std::string& out, const Tensor& tensor, std::int64_t index) {
  if (tensor.dtype() == DType::String) {
    const std::string_view text = tensor.string_at(index);
    if (is_utf8(text)) return append_json_string(out, text);
    out += cat(R"({"base64": ")", to_base64(text), "\"}");
    return;
  }
  const std::size_t start = out.size();
  append_element_text(out, tensor, index);
  const bool is_non_finite = out.back() == 'n' || out.back() == 'f';
  if (is_non_finite) out.insert(start, 1, '"') += '"';
}

/// Appends the block that starts at the element `next`, and moves `next` past it.
void append_block(std::string& out, const Tensor& tensor, std::span<const std::int64_t> shape,
                  const Tensor* labels, std::int64_t& next) {
  if (shape.empty()) return append_element(out, tensor, next++);
  const bool is_object = labels != nullptr && shape.size() == 1;
  out += is_object ? '{' : '[';
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) (out += ',') += ' ';
    if (is_object) {
      append_json_string(out, element_text(*labels, i));
      (out += ':') += ' ';
    }
    append_block(out, tensor, shape.subspan(1), labels, next);
  }
  out += is_object ? '}' : ']';
}

bool needs_no_escape(char c) { return c >= ' ' && c < '\x7f' && c != '"' && c != '\\'; }

void append_escaped(std::string& out, unsigned char c) {
  constexpr std::string_view specials = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  constexpr std::string_view hex = "0123456789abcdef";
  if (const std::size_t at = specials.find(static_cast<char>(c)); at != std::string_view::npos) {
    out += cat('\\', letters[at]);
  } else if (c < 0x20 || c >= 0x7f) {
    out += cat("\\u00", hex[c >> 4], hex[c & 15]);
  } else {
    out += static_cast<char>(c);
  }
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  const std::size_t plain = std::ranges::find_if_not(text, needs_no_escape) - text.begin();
  (out += '"') += text.substr(0, plain);
  text.remove_prefix(plain);
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    // These control characters are legal in JSON, but a terminal would act on them.
    const bool is_c1 = length == 2 && text[0] == '\xc2' && (text[1] & 0xe0) == 0x80;
    if (length == 1 || is_c1) {
      append_escaped(out, text[length - 1]);
    } else {
      out += length == 0 ? "\ufffd" : text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  out += '"';
}

std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

void append_json_block(std::string& out, const Tensor& tensor, std::span<const std::int64_t> shape,
                       std::int64_t first, const Tensor* labels) {
  const auto zero = std::ranges::find(shape, 0);
  if (zero != shape.end() && element_count({shape.begin(), zero}) > most_empty_rows) {
    out += "[]";
    return;
  }
  append_block(out, tensor, shape, labels, first);
}

void append_json_data(std::string& out, const Tensor& tensor) {
  append_json_block(out, tensor, tensor.shape(), 0);
}

std::vector<NamedTensor> without_repeats(const std::vector<NamedTensor>& tensors) {
  std::unordered_set<std::string_view> seen;
  std::vector<NamedTensor> distinct;
  for (const NamedTensor& named : tensors) {
    if (seen.insert(named.name).second) distinct.push_back(named);
  }
  return distinct;
}

std::string to_json(const std::vector<NamedTensor>& tensors) {
  std::string out = "{";
  for (const auto& [name, tensor] : without_repeats(tensors)) {
    out += cat(out.size() > 1 ? ", " : "", json_string(name), R"(: {"dtype": ")", tensor.dtype(),
               R"(", "shape": )", tensor.shape(), R"(, "data": )");
    append_json_data(out, tensor);
    out += '}';
  }
  out += "}\n";
  return out;
}

}  // namespace tsrun
