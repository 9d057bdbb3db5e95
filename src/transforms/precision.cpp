#include "transforms/precision.h"

#include "core/convert.h"
#include "ir/rewriting.h"

namespace tsrun {
namespace {

DType wide(DType dtype) { return is_float(dtype) ? DType::Float64 : dtype; }

class Widener {
 public:
  /// In the body of a loop, the inputs are wide already.
  Widener(const Program& old, Precision precision, bool is_body)
      : rewriting_(old), precision_(precision), is_body_(is_body) {}

  Program run() {
    const Program& old = rewriting_.old;
    for (const Instruction& instruction : old.instructions)
      rewriting_.renumbered.push_back(copy(instruction));
    std::vector<Kept> kept = old.kept;
    for (Kept& one : kept) one.value = as_written(one.value);
    Program program = rewriting_.finish();
    program.kept = std::move(kept);
    return program;
  }

 private:
  ValueId add(Instruction instruction) { return rewriting_.add(std::move(instruction)); }

  ValueId cast(ValueId value, DType dtype) {
    const Instruction& source = rewriting_.program[value];
    if (source.type.dtype == dtype) return value;
    const TensorType type{dtype, source.type.shape};
    // No primitive may have an empty result.
    if (type.count() == 0) return add({prim::Constant{Tensor(type)}, {}, type, source.origin});
    return add({prim::Map{Scalar::Cast, dtype}, {value}, type, source.origin});
  }

  ValueId as_written(ValueId old) {
    return cast(rewriting_.renumbered[old], rewriting_.old[old].type.dtype);
  }

  ValueId copy(Instruction instruction) {
    const DType written = instruction.type.dtype;
    const bool is_host = instruction.as<prim::Host>() != nullptr;
    for (ValueId& input : instruction.inputs)
      input = is_host ? as_written(input) : rewriting_.renumbered[input];
    if (is_host || (instruction.as<prim::Input>() != nullptr && !is_body_))
      return cast(add(std::move(instruction)), wide(written));

    instruction.type.dtype = wide(written);
    std::visit([&](auto& primitive) { widen(primitive, wide(written)); }, instruction.primitive);
    const bool rounds =
        precision_ == Precision::Ideal && !instruction.is_given() && !instruction.is_view();
    const ValueId value = add(std::move(instruction));
    return rounds ? cast(cast(value, written), wide(written)) : value;
  }

  static void widen(prim::Input& input, DType dtype) { input.type.dtype = dtype; }
  static void widen(prim::Result& result, DType dtype) { result.type.dtype = dtype; }
  static void widen(prim::Map& map, DType dtype) { map.result = dtype; }
  static void widen(prim::Constant& constant, DType dtype) {
    constant.value = convert(constant.value, dtype);
  }
  void widen(prim::Loop& loop, DType /*dtype*/) const {
    loop.body = std::make_shared<Program>(Widener(*loop.body, precision_, true).run());
  }
  template <class Other>
  static void widen(Other& /*primitive*/, DType /*dtype*/) {}

  Rewriting rewriting_;
  Precision precision_;
  bool is_body_;
};

}  // namespace

Program in_precision(Program program, Precision precision) {
  if (precision == Precision::AsWritten) return program;
  remove_marks(program);
  return Widener(program, precision, false).run();
}

}  // namespace tsrun
