#include "transforms/precision.h"

#include "core/convert.h"
#include "transforms/rewriter.h"

namespace tsrun {
namespace {

DType wide(DType dtype) { return is_float(dtype) ? DType::Float64 : dtype; }

class Widener {
 public:
  /// In the body of a loop, the inputs are wide already.
  Widener(const Program& old, Precision precision, bool is_body)
      : old_(old), rewriter_(old), precision_(precision), is_body_(is_body) {}

  Program run() {
    rewriter_.run(
        [&](ValueId id, const std::vector<Value>& inputs) { return copy(old_[id], inputs); });
    std::vector<Kept> kept = old_.kept;
    for (Kept& one : kept) one.value = as_written(one.value).id();
    Program program = rewriter_.finish();
    program.kept = std::move(kept);
    return program;
  }

 private:
  Value as_written(ValueId old) {
    rewriter_.builder().resume(old_[old].origin);
    return cast(rewriter_[old], old_[old].type.dtype);
  }

  Value copy(const Instruction& instruction, std::vector<Value> inputs) {
    Builder& builder = rewriter_.builder();
    const DType written = instruction.type.dtype;
    if (instruction.as<prim::Host>() != nullptr || instruction.as<prim::Trees>() != nullptr ||
        (instruction.as<prim::Input>() != nullptr && !is_body_)) {
      std::ranges::transform(instruction.inputs, inputs.begin(),
                             [&](ValueId id) { return as_written(id); });
      builder.resume(instruction.origin);
      return cast(builder.emit(instruction.primitive, inputs), wide(written));
    }
    Primitive primitive = instruction.primitive;
    std::visit([&](auto& own) { widen(own, wide(written)); }, primitive);
    const bool rounds =
        precision_ == Precision::Ideal && !instruction.is_given() && !instruction.is_view();
    const Value value = builder.emit(std::move(primitive), inputs);
    return rounds ? cast(cast(value, written), wide(written)) : value;
  }

  static void widen(prim::Size& size, DType dtype) { size.dtype = dtype; }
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

  const Program& old_;
  Rewriter rewriter_;
  Precision precision_;
  bool is_body_;
};

}  // namespace

Program in_precision(Program program, Precision precision) {
  if (precision == Precision::AsWritten) return program;
  return Widener(remove_marks(std::move(program)), precision, false).run();
}

}  // namespace tsrun
