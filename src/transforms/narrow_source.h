#pragma once

#include "ir/composites.h"

namespace tsrun {

/// A value that is only views of narrower elements, which a cast or a dequantisation has widened.
struct NarrowSource {
  enum class Kind : std::uint8_t {
    Halves,       ///< 16-bit floats as float32.
    Dequantized,  ///< Codes of at most 8 bits as float32.
    Centred,      ///< 8-bit integers as int32, less a zero point of their own dtype.
  };

  Kind kind;
  Composite::Operand codes;
  std::optional<Composite::Operand> scale;
  std::optional<Composite::Operand> zero;
  composite::Blocks blocks;
  /// From the source on: views, and paddings with zeros.
  std::vector<ValueId> steps;
};

std::optional<NarrowSource> find_narrow_source(const Program& program, ValueId value);

/// The elements that a value is a cast of, if they are of such a dtype.
std::optional<Composite::Operand> cast_from(const Program& program, ValueId value,
                                            bool (*is_wanted)(DType));

/// Whether a step only makes a batch of the matrices in its input.
bool repeats_matrices(const Program& program, const Instruction& step);

/// Weights are worth rearranging for a product that reads them narrow, and activations are not.
bool is_weight(const Program& program, const NarrowSource& source,
               const std::vector<bool>& constant);

/// The axes of the value that have a part of some marked axes of its source. Empty if there are
/// windows or paddings on the way.
std::optional<std::vector<bool>> axes_of(const Program& program, const NarrowSource& source,
                                         const std::vector<bool>& at_source);

}  // namespace tsrun
