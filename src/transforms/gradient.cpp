#include "transforms/gradient.h"

#include <map>

#include "core/error.h"
#include "core/scoped_value.h"
#include "ir/composites/convolution.h"

namespace tsrun {
namespace {

bool share_condition(const Flow& a, const Flow& b) {
  return a.is_live && b.is_live ? a.is_live->id() == b.is_live->id() : !a.is_live && !b.is_live;
}

Value unconditional(const Flow& flow) {
  return flow.is_live ? choose(*flow.is_live, flow.value, zeros_like(flow.value)) : flow.value;
}

/// Puts the flows under one condition, and gives that.
std::optional<Value> unite(std::vector<Flow>& flows) {
  std::optional<Value> any = flows[0].is_live;
  if (std::ranges::all_of(flows, [&](const Flow& flow) { return share_condition(flow, flows[0]); }))
    return any;
  for (Flow& flow : flows) {
    any = any && flow.is_live ? std::optional(*any | *flow.is_live) : std::nullopt;
    flow.value = unconditional(flow);
  }
  return any;
}

struct Piece {
  Value value;
  Window window;
};

/// Whether the windows follow one another along some axis, as those of a split do. Sorts them.
bool sort_if_apart(std::vector<Piece>& pieces) {
  const Bindings& usual = pieces[0].value.builder().program().usual;
  for (std::size_t axis = 0; axis < pieces[0].window.start.size(); ++axis) {
    std::ranges::sort(pieces, {},
                      [&](const Piece& piece) { return usual.estimate(piece.window.start[axis]); });
    const auto may_meet = [&](const Window& a, const Window& b) {
      return a.step[axis] < 0 || b.step[axis] < 0 ||
             !surely(a.start[axis] + (a.size[axis] - 1) * a.step[axis] < b.start[axis]);
    };
    if (std::ranges::adjacent_find(pieces, may_meet, &Piece::window) == pieces.end()) return true;
  }
  return false;
}

/// The pieces as tensors of `shape`. Padding each of n rows by itself would cost n squared.
std::vector<Value> spread(std::vector<Piece> pieces, const Dims& shape) {
  const Value zero = scalar_like(pieces[0].value, 0);
  std::vector<Value> values;
  if (!sort_if_apart(pieces)) {
    for (const Piece& piece : pieces)
      values.push_back(embed(piece.value, piece.window, shape, zero));
    return values;
  }
  std::vector<Window> windows;
  Dim covered;
  for (const Piece& piece : pieces) {
    values.push_back(piece.value);
    windows.push_back(piece.window);
    covered += piece.value.count();
  }
  if (covered != element_count(shape)) {
    values.insert(values.begin(), broadcast_to(zero, shape));
    windows.insert(windows.begin(), Window::whole(shape));
  }
  return {assemble(shape, values, windows)};
}

Flow total(std::vector<Flow> flows, const Dims& shape) {
  const std::optional<Value> is_live = unite(flows);
  std::vector<Value> terms;
  std::vector<Piece> pieces;
  for (const Flow& flow : flows)
    flow.window ? pieces.push_back({flow.value, *flow.window}) : terms.push_back(flow.value);
  if (!pieces.empty())
    std::ranges::copy(spread(std::move(pieces), shape), std::back_inserter(terms));
  Value all = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) all = all + terms[i];
  Flow sum(all);
  sum.is_live = is_live;
  return sum;
}

/// Walks back from the seeds. When a value's turn comes, all its users have had theirs.
class BackwardPass {
 public:
  BackwardPass(Builder& builder, const std::vector<Value>& sources, ValueId last)
      : builder_(builder),
        own_origin_(builder.origin()),
        listener_(builder.on_gradient),
        muted_(builder.on_gradient, {}) {
    for (const Value source : sources) found_[source.id()];
    first_ = std::min(found_.begin()->first, last);
    for (ValueId id = first_; id <= last; ++id) leads_to_source_.push_back(is_on_the_way(id));
  }

  void add(Value to, Flow flow) {
    if (!leads_to_source(to.id())) return;
    const auto known = origins_.find(builder_.program()[to.id()].origin);
    const bool leaves_op = known == origins_.end() || known->second != builder_.origin();
    if (listener_ && leaves_op && builder_.origin() != own_origin_)
      listener_({to, flow.value, flow.is_live});
    pending_[to.id()].push_back(std::move(flow));
  }

  void run() {
    while (!pending_.empty()) {
      auto next = pending_.extract(pending_.begin());
      const Value value(builder_, next.key());
      credit(value);
      const ScopedValue binders(builder_.inherited_binders, builder_.program()[value.id()].binders);
      if (builder_.program()[value.id()].as<prim::Loop>() != nullptr) {
        through_loop(value, std::move(next.mapped()));
        continue;
      }
      const Flow flow = total(std::move(next.mapped()), value.shape());
      if (found_.contains(value.id())) found_[value.id()] = unconditional(flow);
      pass_back(value, flow);
    }
    builder_.resume(own_origin_);
  }

  std::optional<Value> gradient_of(Value source) const { return found_.at(source.id()); }

 private:
  bool leads_to_source(ValueId id) const { return id >= first_ && leads_to_source_[id - first_]; }

  bool is_on_the_way(ValueId id) const {
    const Instruction& instruction = builder_.program()[id];
    if (!is_float(instruction.type.dtype) && instruction.as<prim::Loop>() == nullptr) return false;
    return found_.contains(id) || std::ranges::any_of(instruction.inputs, [&](ValueId input) {
             return leads_to_source(input);
           });
  }

  /// Gives the gradient of each op an origin of its own. That of a node that names its device is
  /// computed there too.
  void credit(Value value) {
    const Program& program = builder_.program();
    const OriginId forward_id = program[value.id()].origin;
    const auto [entry, is_new] = origins_.try_emplace(forward_id, own_origin_);
    if (!is_new || forward_id == own_origin_) return builder_.resume(entry->second);
    const Origin& forward = program.origins[forward_id];
    Origin backward = program.origins[own_origin_];
    backward.is_whole = false;
    backward.differentiates =
        forward.differentiates ? forward.differentiates : std::make_shared<const Origin>(forward);
    if (!forward.device.spec.empty() && forward.device.spec != backward.device.spec) {
      backward.node += "/" + forward.node;
      backward.device = forward.device;
    }
    entry->second = builder_.begin(std::move(backward));
  }

  void pass_back(Value value, const Flow& arrived) {
    const Primitive primitive = builder_.program()[value.id()].primitive;
    Backward at{value, arrived.value, value.inputs(), 0};
    for (; at.input < at.inputs.size(); ++at.input) {
      if (!leads_to_source(at.x().id())) continue;
      Gradient flow = std::visit([&](const auto& own) { return own.gradient(at); }, primitive);
      if (!flow) continue;
      flow->is_live = flow->is_live ? both(arrived.is_live, *flow->is_live) : arrived.is_live;
      add(flow->to.value_or(at.x()), *flow);
    }
  }

  static Value both(const std::optional<Value>& outer, Value inner) {
    return outer ? choose(*outer, inner, zeros_like(inner)) : inner;
  }

  void through_loop(Value loop, std::vector<Flow> flows) {
    const std::optional<Value> is_live = unite(flows);
    const prim::Loop primitive = *builder_.program()[loop.id()].as<prim::Loop>();
    std::vector<std::optional<Value>> gradients(primitive.body->outputs.size());
    for (const Flow& flow : flows) {
      std::optional<Value>& gradient = gradients[flow.output];
      gradient = gradient ? *gradient + flow.value : flow.value;
    }
    const std::vector<Value> inputs = loop.inputs();
    std::vector<bool> wanted;
    wanted.reserve(inputs.size());
    for (const Value input : inputs) wanted.push_back(leads_to_source(input.id()));
    const std::vector<std::optional<Value>> results = primitive.gradients(loop, gradients, wanted);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!results[i]) continue;
      Flow flow(*results[i]);
      flow.is_live = is_live;
      add(inputs[i], flow);
    }
  }

  Builder& builder_;
  OriginId own_origin_;
  Builder::GradientListener listener_;
  /// A pass within this one, as for the body of a loop, makes values that only it can use.
  ScopedValue<Builder::GradientListener> muted_;
  std::map<OriginId, OriginId> origins_;           ///< For each op, that of its gradient.
  std::map<ValueId, std::optional<Value>> found_;  ///< For each source.
  ValueId first_ = 0;
  std::vector<bool> leads_to_source_;  ///< From `first_` on.
  std::map<ValueId, std::vector<Flow>, std::greater<>> pending_;
};

}  // namespace

std::vector<std::optional<Value>> differentiate(const std::vector<Seed>& seeds,
                                                const std::vector<Value>& sources) {
  std::vector<std::optional<Value>> gradients(sources.size());
  if (seeds.empty() || sources.empty()) return gradients;
  ValueId last = 0;
  for (const Seed& seed : seeds) last = std::max(last, seed.value.id());
  BackwardPass backward(sources[0].builder(), sources, last);
  for (const Seed& seed : seeds) backward.add(seed.value, seed.gradient);
  backward.run();
  for (std::size_t i = 0; i < sources.size(); ++i) gradients[i] = backward.gradient_of(sources[i]);
  return gradients;
}

Value apply_transpose(const std::function<Value(Value)>& linear, const ValueType& input,
                      Value gradient) {
  const Value source = watch(zeros(gradient.builder(), input));
  const Value result = linear(source);
  const std::optional<Value> seed = conform(gradient, result.shape());
  if (!seed) {
    throw Error("the shape ", input.shape, " would give ", result.shape(), ", not ",
                gradient.shape(), ": ", difference(result.shape(), gradient.shape()))
        .as_misfit();
  }
  return differentiate({{result, *seed}}, {source})[0].value_or(source);
}

std::vector<Value> composite::TransposedConvolution::decompose(const Inputs& inputs) const {
  const auto forward = [&](Value x) { return convolve(x, *inputs[1], geometry); };
  return {apply_transpose(forward, {inputs[0]->dtype(), shape}, *inputs[0])};
}

}  // namespace tsrun
