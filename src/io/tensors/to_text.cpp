#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

constexpr std::int64_t most_shown_whole = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 100;
/// Stands for the positions that are left out.
constexpr std::int64_t gap = -1;

std::string quoted(std::string_view text) {
  constexpr std::string_view specials = "\"\\\n\r\t";
  constexpr std::string_view letters = "\"\\nrt";
  std::string escaped;
  for (const char c : text) {
    const std::size_t at = specials.find(c);
    escaped += at == std::string_view::npos ? cat(c) : cat('\\', letters[at]);
  }
  return cat('"', printable(escaped), '"');
}

std::string cell(const Tensor& tensor, std::int64_t index) {
  return tensor.dtype() == DType::String ? quoted(tensor.string_at(index))
                                         : element_text(tensor, index);
}

Ints shown_positions(std::int64_t size, bool elide) {
  Ints positions;
  for (std::int64_t i = 0; i < size; ++i) {
    if (elide && size > 2 * edge_items && i == edge_items) {
      positions.push_back(gap);
      i = size - edge_items;
    }
    positions.push_back(i);
  }
  return positions;
}

/// The widths of a cell, or of a column, before and from its decimal point.
struct Width {
  std::size_t left = 0;
  std::size_t right = 0;

  std::size_t whole() const { return left + right; }
  void take_in(Width other) { *this = {std::max(left, other.left), std::max(right, other.right)}; }
};

/// Prints a tensor that has at least one axis and one element.
class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : tensor_(tensor), strides_(row_major_strides(tensor.shape())), rank_(strides_.size()) {
    for (const std::int64_t size : tensor.shape()) {
      shown_.push_back(shown_positions(size, tensor.count() > most_shown_whole));
    }
    widths_.resize(shown_.back().size());
    measure(0, 0);
    std::size_t cells = 0;
    for (const Width width : widths_) cells += width.whole();
    per_line_ = widths_.size();
    if (cells + 2 * widths_.size() + 2 * rank_ > line_width) wrap_rows();
  }

  std::string print() {
    print_block(0, 0);
    return std::move(out_);
  }

 private:
  std::string shown_cell(std::int64_t row_start, std::int64_t position) const {
    return position == gap ? "..." : cell(tensor_, row_start + position);
  }

  Width width_of(const std::string& text) const {
    const std::size_t point =
        is_float(tensor_.dtype()) ? text.find_first_of(".e") : std::string::npos;
    return point == std::string::npos ? Width{character_count(text), 0}
                                      : Width{point, text.size() - point};
  }

  void measure(std::size_t axis, std::int64_t start) {
    for (std::size_t i = 0; i < shown_[axis].size(); ++i) {
      const std::int64_t position = shown_[axis][i];
      if (axis + 1 == rank_) {
        widths_[i].take_in(width_of(shown_cell(start, position)));
      } else if (position != gap) {
        measure(axis + 1, start + position * strides_[axis]);
      }
    }
  }

  /// Once a row takes several lines, its columns line up only if all are equally wide.
  void wrap_rows() {
    Width widest;
    for (const Width width : widths_) widest.take_in(width);
    const std::size_t room = line_width - std::min(2 * rank_, line_width);
    per_line_ = std::max<std::size_t>(room / (widest.whole() + 2), 1);
    const bool is_ragged_text = tensor_.dtype() == DType::String && per_line_ == 1;
    std::ranges::fill(widths_, is_ragged_text ? Width() : widest);
  }

  void print_row(std::int64_t start) {
    for (std::size_t i = 0; i < widths_.size(); ++i) {
      if (i > 0) out_ += i % per_line_ == 0 ? ",\n" + std::string(rank_, ' ') : ", ";
      const std::string text = shown_cell(start, shown_.back()[i]);
      const Width own = width_of(text);
      out_.append(widths_[i].left - std::min(widths_[i].left, own.left), ' ').append(text);
      out_.append(widths_[i].right - own.right, ' ');
    }
  }

  void print_block(std::size_t axis, std::int64_t start) {
    out_ += '[';
    if (axis + 1 == rank_) {
      print_row(start);
    } else {
      for (const std::int64_t position : shown_[axis]) {
        if (position != 0) out_.append(axis + 2 == rank_ ? ",\n" : ",\n\n").append(axis + 1, ' ');
        if (position == gap) {
          out_ += "...";
        } else {
          print_block(axis + 1, start + position * strides_[axis]);
        }
      }
    }
    out_ += ']';
  }

  const Tensor& tensor_;
  Ints strides_;
  std::size_t rank_;
  std::vector<Ints> shown_;    ///< The positions shown along each axis.
  std::vector<Width> widths_;  ///< Of each column shown.
  std::size_t per_line_ = 0;
  std::string out_;
};

}  // namespace

std::string to_text(const Tensor& tensor) {
  if (tensor.rank() == 0) return cell(tensor, 0);
  return tensor.count() == 0 ? "[]" : Printer(tensor).print();
}

}  // namespace tsrun
