#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {

void Translations::add(Names ops, const std::function<Expr(N)>& translate) {
  add_flow(ops, [=](N n) { return outputs_of({translate(n)}); });
}

void Translations::add_several(Names ops, const std::function<Exprs(N)>& translate,
                               const OutputNames& outputs) {
  add_flow(
      ops, [=](N n) { return outputs_of(translate(n)); }, outputs);
}

void Translations::add_flow(Names ops, const std::function<Outputs(N)>& translate,
                            const OutputNames& outputs) {
  for (const std::string_view op : ops) by_op_.emplace(op, Translation{translate, outputs});
}

void Translations::add_update(std::string_view op, std::string_view twin,
                              const std::function<Expr(N)>& update) {
  add_flow({op}, [=](N n) { return Outputs{{update(n).operand(), n.source(0).variable}}; });
  add({twin}, [=](N n) { return n.op("group", {update(n)}); });
}

void Translations::rename(
    std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  for (const auto& pair : pairs)
    add({pair.first}, [as = pair.second](N n) { return n.op(as, n.inputs()); });
}

const Translations::Translation* Translations::find(std::string_view op) const {
  const auto found = by_op_.find(op);
  return found == by_op_.end() ? nullptr : &found->second;
}

Exprs round_once(N node, const std::function<Exprs(N)>& formula) {
  const DType dtype = node.dtype("T", DType::Float32);
  if (!is_half(dtype)) return formula(node);
  Outputs sources = node.sources();
  for (Output& source : sources)
    source.value = node.op("widen", {node.use(source.value)}).operand();
  const TfNode wide(node.library(), node.node(), node.attributes(), std::move(sources));
  Exprs results = formula(wide);
  for (Expr& result : results) result = node.cast(result, dtype);
  return results;
}

std::function<Expr(N)> rounding_once(std::function<Expr(N)> formula) {
  return [formula = std::move(formula)](N node) {
    return round_once(node, [&](N wide) { return Exprs{formula(wide)}; })[0];
  };
}

const Translations& translations() {
  static const Translations table = [] {
    Translations all;
    for (const auto add : {add_math_translations, add_array_translations, add_indexing_translations,
                           add_layer_translations, add_segment_translations, add_image_translations,
                           add_optimizer_translations, add_list_translations,
                           add_state_translations, add_control_translations}) {
      add(all);
    }
    return all;
  }();
  return table;
}

}  // namespace tsrun::graphdef
