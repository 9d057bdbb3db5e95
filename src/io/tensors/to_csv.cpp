#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

using Tensors = std::vector<NamedTensor>;

/// As many as a spreadsheet has. It bounds the header of a tensor without rows.
constexpr std::int64_t most_empty_columns = 16384;

std::int64_t row_count(const Tensor& tensor) { return tensor.rank() == 0 ? 1 : tensor.shape()[0]; }

Shape row_shape(const Tensor& tensor) {
  return {tensor.shape().begin() + (tensor.rank() == 0 ? 0 : 1), tensor.shape().end()};
}

std::string subscripts(std::int64_t index, const Shape& shape) {
  std::string text;
  for (const std::int64_t position : unravel(index, shape)) text += cat("[", position, "]");
  return text;
}

std::string csv_cell(const Tensor& tensor, std::int64_t index) {
  return tensor.dtype() == DType::String ? csv_text_cell(tensor.string_at(index))
                                         : element_text(tensor, index);
}

bool fit_side_by_side(const Tensors& tensors) {
  return std::ranges::all_of(tensors, [&](const NamedTensor& named) {
    const std::int64_t rows = row_count(named.tensor);
    const std::int64_t columns = element_count(row_shape(named.tensor));
    return rows == row_count(tensors[0].tensor) && columns > 0 &&
           (rows > 0 || columns <= most_empty_columns);
  });
}

std::string side_by_side(const Tensors& tensors) {
  std::string out;
  Ints widths;
  for (const auto& [name, tensor] : tensors) {
    const Shape shape = row_shape(tensor);
    widths.push_back(element_count(shape));
    for (const std::string& heading : csv_headings(name, shape))
      out.append(csv_text_cell(heading)) += ',';
  }
  out.back() = '\n';
  for (std::int64_t row = 0; row < row_count(tensors[0].tensor); ++row) {
    for (std::size_t t = 0; t < tensors.size(); ++t) {
      for (std::int64_t i = 0; i < widths[t]; ++i) {
        out.append(csv_cell(tensors[t].tensor, row * widths[t] + i)) += ',';
      }
    }
    out.back() = '\n';
  }
  return out;
}

std::string element_by_element(const Tensors& tensors) {
  std::string out = "name,index,value\n";
  for (const auto& [name, tensor] : tensors) {
    const std::string label = csv_text_cell(name);
    const std::int64_t count = tensor.count();
    if (count == 0) out += cat(label, ",,\n");
    for (std::int64_t i = 0; i < count; ++i) {
      out += cat(label, ",", subscripts(i, tensor.shape()), ",", csv_cell(tensor, i), "\n");
    }
  }
  return out;
}

}  // namespace

std::string csv_quoted(std::string_view text) {
  // Some spreadsheets also split at semicolons and tabs.
  const bool needs_quotes = text.empty() ||
                            text.find_first_of(",;\t\"\r\n") != std::string_view::npos ||
                            text.starts_with(' ') || text.ends_with(' ');
  if (!needs_quotes) return std::string(text);
  std::string out = "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  return out += '"';
}

std::string csv_text_cell(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool is_formula =
      first != std::string_view::npos && text.find_first_of("=+-@\t\r\n") == first;
  std::string cell = csv_quoted(text);
  if (is_formula) cell.insert(cell.starts_with('"') ? 1 : 0, 1, '\'');
  return cell;
}

std::vector<std::string> csv_headings(const std::string& name, const Shape& shape,
                                      const Tensor* labels) {
  std::vector<std::string> headings(element_count(shape));
  for (std::int64_t i = 0; std::string & heading : headings) {
    heading = name + subscripts(i, shape);
    if (labels != nullptr)
      heading = cat(heading.substr(0, heading.rfind('[') + 1),
                    element_text(*labels, i % shape.back()), "]");
    ++i;
  }
  return headings;
}

std::string to_csv(const std::vector<NamedTensor>& tensors) {
  if (tensors.empty()) return {};
  return fit_side_by_side(tensors) ? side_by_side(tensors) : element_by_element(tensors);
}

}  // namespace tsrun
