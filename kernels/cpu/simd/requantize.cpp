#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/narrow.h"

// The chain that takes int32 sums back to 8 bits is long, and its product is quick. So it has a
// loop of its own, in which a link that the chain lacks does nothing.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

/// Takes the links of a chain one by one, if they are of the expected kind.
class LinkReader {
 public:
  explicit LinkReader(const Chain& chain)
      : next_(chain.links), end_(chain.links + chain.link_count) {}

  bool is_done() const { return next_ == end_; }

  const Link* take(Scalar function) {
    return !is_done() && next_->function == function ? next_++ : nullptr;
  }

  /// One whose operand has a value for each column, and for each row too if `has_rows`.
  const BlockOperand* take_vectors(Scalar function, bool has_rows) {
    if (!has_operand(function) || next_->operand.is_repeated ||
        (next_->operand.row_stride != 0) != has_rows)
      return nullptr;
    return &next_++->operand;
  }

  Floats take_number(Scalar function, float otherwise) {
    const bool fits =
        has_operand(function) && next_->operand.is_repeated && next_->operand.row_stride == 0;
    return splat(fits ? *static_cast<const float*>(next_++->operand.values) : otherwise);
  }

 private:
  bool has_operand(Scalar function) const {
    return !is_done() && next_->function == function && next_->operand.values != nullptr &&
           (!next_->is_swapped || function == Scalar::Add || function == Scalar::Multiply);
  }

  const Link* next_;
  const Link* end_;
};

/// One number for all columns, or one for each.
class ColumnValues {
 public:
  ColumnValues(LinkReader& links, Scalar function, float otherwise) {
    const BlockOperand* own = links.take_vectors(function, false);
    same_ = own == nullptr ? links.take_number(function, otherwise) : Floats{};
    values_ = own == nullptr ? nullptr : static_cast<const float*>(own->values);
  }
  Floats operator[](std::int64_t column) const {
    return values_ != nullptr ? load(values_ + column) : same_;
  }

 private:
  const float* values_;
  Floats same_;
};

/// An activation that only limits its input, and then a quantisation to T. Limits and saturation
/// are one step here, mostly in integers, for which a processor has more units. NaN gives the
/// lowest code.
template <class T>
class Levels {
 public:
  explicit Levels(LinkReader& links) {
    const Floats lowest = links.take_number(Scalar::Maximum, -infinity);
    const Floats highest = links.take_number(Scalar::Minimum, infinity);
    factor_ = links.take_number(Scalar::Multiply, 1);
    const bool rounds = links.take(Scalar::Round) != nullptr;
    const Floats zero = links.take_number(Scalar::Add, 0);
    zero_ = saturated<T>(zero);
    is_valid_ = rounds && lowest[0] <= highest[0] && factor_[0] > 0 && factor_[0] < infinity &&
                to_floats(zero_)[0] == zero[0];
    lowest_ = saturated<T>(round_to_even(lowest * factor_) + zero) - zero_;
    highest_ = to_floats(saturated<T>(round_to_even(highest * factor_) + zero) - zero_);
  }

  bool is_valid() const { return is_valid_; }

  Ints operator()(Floats x) const {
    x *= factor_;
    const Ints steps = nearest_integers(highest_ < x ? highest_ : x);
    return (steps > lowest_ ? steps : lowest_) + zero_;
  }

 private:
  Floats factor_;
  Ints zero_;
  Ints lowest_;
  Floats highest_;
  bool is_valid_;
};

template <class Formula>
[[gnu::always_inline]] inline void write_rows(const Chain chain, const Formula formula) {
  for (std::int64_t row = 0; row < chain.rows; ++row) {
    const auto* sums =
        static_cast<const std::int32_t*>(chain.first.values) + row * chain.first.row_stride;
    std::byte* to = static_cast<std::byte*>(chain.result) + row * chain.result_row_stride;
    for (std::int64_t column = 0; column < chain.columns; column += float_lanes)
      store(to + column, low_bytes(formula(load_floats(sums + column), row, column)));
  }
}

template <class T>
[[gnu::flatten]] bool requantize_to(const Chain& chain) {
  LinkReader links(chain);
  const ColumnValues scales(links, Scalar::Multiply, 1);
  const ColumnValues biases(links, Scalar::Add, 0);
  const Levels<T> levels(links);
  const auto plain = [=](Floats sums, std::int64_t /*row*/, std::int64_t column) {
    return levels(sums * scales[column] + biases[column]);
  };
  if (!levels.is_valid()) return false;
  if (links.is_done()) {
    write_rows(chain, plain);
    return true;
  }

  // A residual connection dequantises that, adds a tensor and quantises again.
  const Link* saturation = links.take(Scalar::Cast);
  const Floats given_zero = links.take_number(Scalar::Subtract, 0);
  const Ints zero = saturated<T>(given_zero);
  const Floats scale = links.take_number(Scalar::Multiply, 1);
  const BlockOperand* other = links.take_vectors(Scalar::Add, true);
  const Levels<T> last(links);
  if (saturation == nullptr || saturation->through != chain.result_dtype ||
      to_floats(zero)[0] != given_zero[0] || other == nullptr || !last.is_valid() ||
      !links.is_done())
    return false;
  write_rows(chain,
             [=, addends = static_cast<const float*>(other->values), stride = other->row_stride](
                 Floats sums, std::int64_t row, std::int64_t column) {
               return last(to_floats(plain(sums, row, column) - zero) * scale +
                           load(addends + row * stride + column));
             });
  return true;
}

}  // namespace

bool requantize(const Chain& chain) {
  if (chain.columns % float_lanes != 0) return false;
  return (chain.result_dtype == DType::UInt8 && requantize_to<std::uint8_t>(chain)) ||
         (chain.result_dtype == DType::Int8 && requantize_to<std::int8_t>(chain));
}

}  // namespace tsrun::cpu::TSRUN_ISA
