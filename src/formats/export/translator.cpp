#include "formats/export/translator.h"

#include "formats/export/steps.h"

namespace tsrun::exporting {
namespace {

/// A size keeps a name only where it is that very dimension of an input.
DeclaredType declared(const ValueType& type) {
  std::vector<Dimension> axes;
  for (const Dim size : type.shape) {
    const bool is_named = size.symbol() != nullptr && size.symbol()->kind == Symbol::Kind::Named;
    axes.push_back(size.is_fixed() ? Dimension{size.fixed()}
                                   : Dimension{{}, is_named ? size.symbol()->name : ""});
  }
  return {type.dtype, axes};
}

/// Each open size is read from the first input that has it, and if possible has no default.
std::map<std::size_t, Ref> add_inputs(const Formula& formula, Writing& writing) {
  Net& net = writing.target.net();
  std::map<std::size_t, Ref> refs;
  for (const auto& [index, input] : formula.inputs)
    refs[index] = net.input(input.name, input.declared, input.fallback);
  Symbols bound;
  for (const bool has_default : {false, true}) {
    for (const auto& [index, input] : formula.inputs) {
      if (input.fallback.has_value() != has_default) continue;
      const std::size_t known = bound.size();
      add_symbols(input.shape, bound);
      net.origin = input.name;
      writing.sizes.bind(std::span(bound).subspan(known), refs[index], input.shape);
    }
  }
  return refs;
}

}  // namespace

void translate(const Formula& formula, Target& target) {
  Writing writing{target, formula.advice};
  const std::map<std::size_t, Ref> feeds = add_inputs(formula, writing);
  const auto supply = [&](const prim::Input& input, const Origin& origin) {
    if (input.source == prim::Input::Source::Feed) return feeds.at(input.index);
    if (input.source == prim::Input::Source::Step) {
      throw refusal(origin, "it draws random numbers")
          .hint("make them an input, or fetch nodes that do not need them");
    }
    throw refusal(origin, "it is a variable").hint("--freeze turns variables into constants");
  };
  const Needs needs(formula.program, target);
  const Program& program = needs.program();
  Steps steps(writing, needs, supply);
  const Refs results = steps.write(program.outputs);
  steps.keep_names();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const ValueType& type = program[program.outputs[i]].type;
    Net::Output output = {formula.outputs[i], target.convert(results[i], type.dtype),
                          declared(type)};
    if (formula.labels[i]) target.add_labels(output, formula.labels[i]);
    target.net().outputs.push_back(std::move(output));
  }
}

}  // namespace tsrun::exporting
