// RNN, GRU and LSTM, as one op for each direction.

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

/// tsrun's name for an activation, and the defaults of the coefficients that it uses.
struct Activation {
  std::string name;
  std::optional<double> alpha;
  std::optional<double> beta;
};

struct Cell {
  std::string_view op;
  std::size_t states;
  /// The op's parameter for each activation, and its default.
  std::vector<std::pair<std::string, std::string>> activations;
  NodeWriter::Keywords flags;
};

/// Reads the node's activations in order. Each takes from the lists of alphas and betas only what
/// it uses.
class Activations {
 public:
  explicit Activations(N n)
      : n_(n),
        names_(n.texts("activations")),
        alphas_(n.numbers("activation_alpha")),
        betas_(n.numbers("activation_beta")) {}

  /// The arguments for the next direction.
  NodeWriter::Keywords next(const Cell& cell) {
    NodeWriter::Keywords keywords;
    Exprs alphas;
    Exprs betas;
    bool has_coefficients = false;
    for (const auto& [parameter, usual] : cell.activations) {
      const Activation activation = find(count_ < names_.size() ? names_[count_] : usual);
      ++count_;
      if (activation.name != usual) keywords.emplace_back(parameter, activation.name);
      alphas.emplace_back(take(alphas_, activation.alpha));
      betas.emplace_back(take(betas_, activation.beta));
      has_coefficients = has_coefficients || activation.alpha;
    }
    if (!has_coefficients) return keywords;
    keywords.emplace_back("alphas", Expr::list(alphas));
    keywords.emplace_back("betas", Expr::list(betas));
    return keywords;
  }

 private:
  Activation find(const std::string& name) const {
    static const std::map<std::string, Activation> known = {
        {"sigmoid", {"sigmoid"}},
        {"tanh", {"tanh"}},
        {"relu", {"relu"}},
        {"softsign", {"softsign"}},
        {"softplus", {"softplus"}},
        {"leakyrelu", {"leaky_relu", 0.01}},
        {"thresholdedrelu", {"thresholded_relu", 1}},
        {"elu", {"elu", 1}},
        {"affine", {"affine", 1, 0}},
        {"scaledtanh", {"scaled_tanh", 1, 1}},
        {"hardsigmoid", {"hard_sigmoid", 0.2, 0.5}}};
    const auto found = known.find(lower_case(name));
    if (found == known.end()) throw n_.unsupported("activations");
    return found->second;
  }

  static double take(std::vector<float>& values, std::optional<double> usual) {
    if (!usual || values.empty()) return usual.value_or(0);
    const double first = values.front();
    values.erase(values.begin());
    return first;
  }

  N n_;
  std::vector<std::string> names_;
  std::vector<float> alphas_;
  std::vector<float> betas_;
  std::size_t count_ = 0;
};

Expr time_first(N n, const Expr& x) { return n.flag("layout") ? n.op("moveaxis", {x, 0, 1}) : x; }

/// All outputs, and then the last states.
Exprs run_direction(N n, const Cell& cell, std::int64_t direction, NodeWriter::Keywords keywords) {
  keywords.insert(keywords.end(), cell.flags.begin(), cell.flags.end());
  if (n.optional(4)) keywords.emplace_back("lengths", n.input(4));
  if (n.optional(5)) keywords.emplace_back("hidden", time_first(n, n.input(5))[direction]);
  if (n.optional(6)) keywords.emplace_back("cell", time_first(n, n.input(6))[direction]);
  if (n.optional(7)) keywords.emplace_back("peepholes", n.input(7)[direction]);
  if (n.has("clip")) keywords.emplace_back("clip", n.number("clip"));
  const Exprs arguments = {time_first(n, n.input(0)), n.input(1)[direction], n.input(2)[direction],
                           n.optional(3) ? n.input(3)[direction] : Expr()};
  return results_of(n.op(cell.op, arguments, keywords), cell.states + 1);
}

Exprs recur(N n, const Cell& cell) {
  const std::string direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  Activations activations(n);
  std::vector<Exprs> columns(cell.states + 1);
  for (std::int64_t number = 0; number < (direction == "bidirectional" ? 2 : 1); ++number) {
    NodeWriter::Keywords keywords = activations.next(cell);
    if (direction == "reverse" || number == 1) keywords.emplace_back("reverse", true);
    for (std::size_t i = 0; const Expr& result : run_direction(n, cell, number, keywords))
      columns[i++].push_back(result);
  }
  const Expr all = n.op("stack", {Expr::list(columns[0])}, {{"axis", 1}});
  Exprs outputs = {n.flag("layout") ? n.op("moveaxis", {all, 2, 0}) : all};
  for (std::size_t i = 1; i <= cell.states; ++i)
    outputs.push_back(time_first(n, n.op("stack", {Expr::list(columns[i])})));
  return outputs;
}

}  // namespace

void add_recurrent_translations(Translations& table) {
  table.add("RNN", [](N n) { return recur(n, {"simple_rnn", 1, {{"activation", "tanh"}}}); });
  table.add("GRU", [](N n) {
    return recur(n, {"gru",
                     1,
                     {{"gate_activation", "sigmoid"}, {"activation", "tanh"}},
                     {{"reset_after", n.flag("linear_before_reset")}}});
  });
  table.add("LSTM", [](N n) {
    return recur(
        n, {"lstm",
            2,
            {{"gate_activation", "sigmoid"}, {"activation", "tanh"}, {"cell_activation", "tanh"}},
            {{"coupled", n.flag("input_forget")}}});
  });
}

}  // namespace tsrun::onnx
