#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"

// Tensors as text. Nothing here depends on the locale.

namespace tsrun {

/// One element. A float is the shortest text that reads back to the same bits in its own dtype,
/// with a point or an exponent, or else nan, inf or -inf. A string is its bytes as they are.
std::string element_text(const Tensor& tensor, std::int64_t index);
void append_element_text(std::string& out, const Tensor& tensor, std::int64_t index);

/// `text` quoted and escaped. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
void append_json_string(std::string& out, std::string_view text);

/// Appends the elements as nested JSON lists: what "data" holds in to_json().
void append_json_data(std::string& out, const Tensor& tensor);
/// The same for a block of that shape, which starts at the element `first`. With `labels`, its last
/// axis is an object with those keys.
void append_json_block(std::string& out, const Tensor& tensor, std::span<const std::int64_t> shape,
                       std::int64_t first, const Tensor* labels = nullptr);

/// One line, {"NAME": {"dtype": ..., "shape": ..., "data": ...}, ...}, that reads back exactly.
std::string to_json(const std::vector<NamedTensor>& tensors);

/// The first tensor of each name, for formats in which a name can stand only once.
std::vector<NamedTensor> without_repeats(const std::vector<NamedTensor>& tensors);

/// A CSV cell for `text`, with a ' before it if a spreadsheet would take it for a formula.
std::string csv_text_cell(std::string_view text);
/// The same without the '.
std::string csv_quoted(std::string_view text);

/// A heading for each element: `name`, `name[0]` or `name[0][0]`. `labels` stand for the last
/// number.
std::vector<std::string> csv_headings(const std::string& name, const Shape& shape,
                                      const Tensor* labels = nullptr);

/// A header and a row for each leading index, with the tensors side by side in columns `name`,
/// `name[0]` or `name[0][0]`. If their leading sizes differ: a row `name,index,value` per element.
std::string to_csv(const std::vector<NamedTensor>& tensors);

/// For people: nested brackets with aligned columns, elided beyond 1000 elements. No final newline.
std::string to_text(const Tensor& tensor);

}  // namespace tsrun
