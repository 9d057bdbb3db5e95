#pragma once

#include "ir/builder.h"
#include "ir/composites/attention.h"
#include "ir/composites/convolution.h"
#include "ir/composites/coupling.h"
#include "ir/composites/forest.h"
#include "ir/composites/lookup.h"
#include "ir/composites/ngrams.h"
#include "ir/composites/non_zero.h"
#include "ir/composites/norm.h"
#include "ir/composites/pooling.h"
#include "ir/composites/quantization.h"
#include "ir/composites/recurrence.h"
#include "ir/composites/resize.h"
#include "ir/composites/softmax.h"
#include "ir/composites/text.h"

// Ops that are larger than a primitive, and that a device or a file format may have as a whole. A
// program holds their decompositions, and notes in Program::composites what those come to.

namespace tsrun {

template <class C>
concept Decomposes = requires(const C& op, const composite::Inputs& inputs) {
  { op.decompose(inputs) } -> std::same_as<std::vector<Value>>;
};

template <Decomposes... Ops>
using OneComposite = std::variant<Ops...>;

struct CompositeOp {
  OneComposite<composite::Convolution, composite::TransposedConvolution, composite::Pooling,
               composite::Softmax, composite::Norm, composite::Attention, composite::Recurrence,
               composite::Resize, composite::NonZero, composite::Quantize, composite::Dequantize,
               composite::Unpack, composite::TreeEnsemble, composite::PairwiseCoupling,
               composite::Lookup, composite::LetterCase, composite::FullMatch,
               composite::TextPieces, composite::NGramCounts>
      attributes;

  template <class C>
  const C* as() const {
    return std::get_if<C>(&attributes);
  }
};

/// Emits the decomposition, and notes what its results are.
std::vector<Value> emit_composite(CompositeOp op, const composite::Inputs& inputs);

/// The composite that `value` is a result of, if it is of that kind. Null otherwise.
template <class C>
const Composite* composite_at(const Program& program, ValueId value) {
  const auto found = program.composites.find(program.storage_of(value));
  return found != program.composites.end() && found->second.op->as<C>() != nullptr ? &found->second
                                                                                   : nullptr;
}

}  // namespace tsrun
