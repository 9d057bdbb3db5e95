// RNN, GRU and LSTM, as a scan for each direction. The inputs' products are made for all steps at
// once.

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

using Activation = std::function<Expr(const NodeWriter&, const Expr&)>;

/// Reads the node's activations in order. Each takes from the lists of alphas and betas only what
/// it uses.
class Activations {
 public:
  explicit Activations(N n)
      : n_(n),
        names_(n.texts("activations")),
        alphas_(n.numbers("activation_alpha")),
        betas_(n.numbers("activation_beta")) {}

  Activation next(const std::string& usual) {
    const std::string name = count_ < names_.size() ? lower_case(names_[count_]) : usual;
    ++count_;
    using W = const NodeWriter&;
    using X = const Expr&;
    if (name == "relu" || name == "tanh" || name == "sigmoid" || name == "softsign" ||
        name == "softplus")
      return [=](W w, X x) { return w.op(name, {x}); };
    if (name == "leakyrelu")
      return [a = take(alphas_, 0.01)](W w, X x) { return w.op("leaky_relu", {x, a}); };
    if (name == "thresholdedrelu")
      return [a = take(alphas_, 1)](W w, X x) { return w.where(x > a, x, 0); };
    if (name == "elu")
      return [a = take(alphas_, 1)](W w, X x) { return w.where(x > 0, x, w.op("elu", {x}) * a); };
    if (name == "affine")
      return [a = take(alphas_, 1), b = take(betas_, 0)](W, X x) { return x * a + b; };
    if (name == "scaledtanh")
      return [a = take(alphas_, 1), b = take(betas_, 1)](W w, X x) {
        return w.op("tanh", {x * b}) * a;
      };
    if (name == "hardsigmoid")
      return [a = take(alphas_, 0.2), b = take(betas_, 0.5)](W w, X x) {
        return w.op("clip", {x * a + b, 0, 1});
      };
    throw n_.unsupported("activations");
  }

 private:
  static double take(std::vector<float>& values, double otherwise) {
    if (values.empty()) return otherwise;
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

/// One step of one direction.
struct Step {
  N n;
  const NodeWriter& w;
  std::int64_t direction;
  const std::vector<Activation>& activations;
  Expr from_input;  ///< The input's product and bias, for all gates side by side.
  Exprs states;

  Expr gate(std::size_t activation, const Expr& x) const {
    return activations[activation](
        w, n.has("clip") ? w.op("clip", {x, -n.number("clip"), n.number("clip")}) : x);
  }
  Exprs parts(const Expr& x, std::size_t count, int axis = -1) const {
    return results_of(w.op("split", {x, count}, {{"axis", axis}}), count);
  }
  Expr weights() const { return n.input(2)[direction]; }
  /// The bias of the state's product.
  Expr bias() const {
    return n.optional(3) ? parts(n.input(3)[direction], 2)[1]
                         : n.op("zeros_like", {weights().at({Expr::slice(), 0})});
  }
  Expr product(const Expr& state, const Expr& matrix) const {
    return w.op("matmul", {state, matrix}, {{"transpose_b", true}});
  }
  Expr from_state() const { return product(states[0], weights()) + bias(); }
};

Exprs rnn_step(const Step& s) { return {s.gate(0, s.from_input + s.from_state())}; }

Exprs gru_step(const Step& s) {
  const Exprs input = s.parts(s.from_input, 3);
  const Exprs state = s.parts(s.from_state(), 3);
  const Expr update = s.gate(0, input[0] + state[0]);
  const Expr reset = s.gate(0, input[1] + state[1]);
  const Expr memory =
      s.n.flag("linear_before_reset")
          ? reset * state[2]
          : s.product(reset * s.states[0], s.parts(s.weights(), 3, 0)[2]) + s.parts(s.bias(), 3)[2];
  return {(1 - update) * s.gate(1, input[2] + memory) + update * s.states[0]};
}

Exprs lstm_step(const Step& s) {
  const Exprs sums = s.parts(s.from_input + s.from_state(), 4);  // Input, output, forget and cell.
  const auto gate = [&](std::size_t which, const Expr& cell) {
    return s.gate(0, s.n.optional(7)
                         ? sums[which] + s.parts(s.n.input(7)[s.direction], 3)[which] * cell
                         : sums[which]);
  };
  const Expr input = gate(0, s.states[1]);
  const Expr forget = s.n.flag("input_forget") ? 1 - input : gate(2, s.states[1]);
  const Expr cell = forget * s.states[1] + input * s.gate(1, sums[3]);
  return {gate(1, cell) * s.activations[2](s.w, cell), cell};
}

struct Cell {
  Exprs (*step)(const Step&);
  std::size_t states;
  std::vector<std::string> activations;
};

Expr time_first(N n, const Expr& x) { return n.flag("layout") ? n.op("moveaxis", {x, 0, 1}) : x; }

/// The last states, and then all outputs.
Exprs run_direction(N n, const Cell& cell, std::int64_t direction, bool reverses,
                    const std::vector<Activation>& activations) {
  const Expr x = time_first(n, n.input(0));
  Expr from_input = n.op("matmul", {x, n.input(1)[direction]}, {{"transpose_b", true}});
  if (n.optional(3)) from_input = from_input + n.op("split", {n.input(3)[direction], 2})[0];
  const Expr zeros =
      n.cast_like(n.op("zeros", {Expr::list({n.size(x, 1), n.size(n.input(2), 2)})}), x);
  Exprs initial;
  for (std::size_t i = 0; i < cell.states; ++i)
    initial.push_back(n.optional(5 + i) ? time_first(n, n.input(5 + i))[direction] : zeros);

  std::vector<std::string> parameters = {"hidden", "cell"};
  parameters.resize(cell.states);
  parameters.insert(parameters.end(), {"from_input", "time"});
  const Expr body = n.function("cell", parameters, [&](const NodeWriter& w, const Exprs& given) {
    Exprs next = cell.step(
        {n, w, direction, activations, given[cell.states], {given.begin(), given.end() - 2}});
    next.push_back(next[0]);
    if (!n.optional(4)) return Expr::list(next);
    // Past its length a sample keeps its states, and gives zeros.
    const Expr is_within = given.back() < n.cast(n.input(4), DType::Int64).at({Expr::slice(), {}});
    for (std::size_t i = 0; i < next.size(); ++i)
      next[i] = w.where(is_within, next[i], i < cell.states ? given[i] : 0);
    return Expr::list(next);
  });
  const Expr over = Expr::list({from_input, n.op("range", {n.size(x, 0)})});
  Exprs results =
      results_of(n.op("scan", {body, over, cell.states == 1 ? initial[0] : Expr::list(initial)},
                      {{"reverse", reverses}}),
                 cell.states + 1);
  // As in ONNX Runtime, a sample of no length has last states of zero.
  for (std::size_t i = 0; n.optional(4) && i < cell.states; ++i)
    results[i] = n.where(n.input(4).at({Expr::slice(), {}}) > 0, results[i], 0);
  return results;
}

Exprs recur(N n, const Cell& cell) {
  const std::string direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  Activations reader(n);
  std::vector<Exprs> columns(cell.states + 1);
  for (std::int64_t number = 0; number < (direction == "bidirectional" ? 2 : 1); ++number) {
    std::vector<Activation> activations;
    activations.reserve(cell.activations.size());
    for (const std::string& usual : cell.activations) activations.push_back(reader.next(usual));
    for (std::size_t i = 0;
         const Expr& result :
         run_direction(n, cell, number, direction == "reverse" || number == 1, activations))
      columns[i++].push_back(result);
  }
  const Expr all = n.op("stack", {Expr::list(columns.back())}, {{"axis", 1}});
  Exprs outputs = {n.flag("layout") ? n.op("moveaxis", {all, 2, 0}) : all};
  for (std::size_t i = 0; i < cell.states; ++i)
    outputs.push_back(time_first(n, n.op("stack", {Expr::list(columns[i])})));
  return outputs;
}

}  // namespace

void add_recurrent_translations(Translations& table) {
  table.add("RNN", [](N n) { return recur(n, {rnn_step, 1, {"tanh"}}); });
  table.add("GRU", [](N n) { return recur(n, {gru_step, 1, {"sigmoid", "tanh"}}); });
  table.add("LSTM", [](N n) { return recur(n, {lstm_step, 2, {"sigmoid", "tanh", "tanh"}}); });
}

}  // namespace tsrun::onnx
