#include "frontend/site_context.h"

#include "core/scoped_value.h"
#include "ir/algebra.h"

namespace tsrun {
namespace {

/// Lowering a callee recurses, unlike the rest of the walk.
constexpr int deepest_nesting = 1000;

Value mixed(Value key, Value number) {
  return map(Scalar::RandomBits, {key, cast(number, DType::UInt64)});
}

}  // namespace

std::uint64_t extend_path(std::uint64_t path, std::string_view step) {
  // FNV-1a. The generator does the thorough mixing.
  constexpr std::uint64_t prime = 0x100000001b3;
  path = (path ^ 0xcbf29ce484222325U) * prime;
  for (const unsigned char c : step) path = (path ^ c) * prime;
  return path;
}

int Lowering::SiteContext::own_variable(const std::string& name, const TensorType& type,
                                        double fill, std::optional<int> beside) {
  const std::string full = cat(site_.frame == 0 ? "" : frame().name + "/", node().name, "/", name);
  if (const auto known = lowering_.variables_.find(full); known != lowering_.variables_.end())
    return known->second;
  Builder& builder = lowering_.builder_;
  const OriginId current = builder.origin();
  const Origin& neighbour =
      builder.program().origins[beside ? state().variables()[*beside].origin : current];
  State::Variable variable{.name = full, .dtype = type.dtype};
  variable.origin = builder.begin({full, "", node().span, neighbour.device});
  const Environment& environment = lowering_.environment_;
  variable.key = environment.own_variable ? environment.own_variable(full, type, fill).key
                                          : state().variables().size();
  variable.start =
      builder.emit(prim::Input{prim::Input::Source::Variable, variable.key, ValueType(type)});
  builder.resume(current);
  return lowering_.variables_[full] = state().add(std::move(variable));
}

Value Lowering::SiteContext::random_key(std::int64_t op_seed) {
  Builder& builder = lowering_.builder_;
  const Environment& environment = lowering_.environment_;
  const std::uint64_t path = extend_path(
      frame().path, cat(node().name, "#", node().part, "#", environment.seed, "#", op_seed));
  Value key = builder.constant(Tensor::scalar(path));
  const std::optional<Port> owner =
      lowering_.graph_.find(site_.frame == 0 ? node().name : frame().name);
  const Node* whole = owner ? &lowering_.graph_[owner->node] : nullptr;
  const bool is_drawn_once =
      frame().is_initial || (whole != nullptr && (whole->role == Node::Role::Constant ||
                                                  whole->as<Node::Variable>() != nullptr));
  if (environment.purpose != Environment::Purpose::Initialise && !is_drawn_once) {
    key = mixed(key, builder.emit(prim::Input{prim::Input::Source::Step, 0, {DType::Int64, {}}}));
  }
  return frame().trip ? mixed(key, *frame().trip) : key;
}

Arity Lowering::SiteContext::arity(const Datum& callee) const {
  const Operand& operand = *lowering_.callees_[callee.number].operand;
  if (operand.kind != Operand::Kind::Function) return {};
  const Function& function = lowering_.graph_.functions[operand.function];
  return {function.required(), function.parameters.size()};
}

Datum Lowering::SiteContext::invoke(const Datum& callee, std::vector<Datum> arguments,
                                    Effects& effects, std::optional<Value> iteration) {
  if (lowering_.depth_ == deepest_nesting)
    throw Error("conditionals and loops are nested more than ", deepest_nesting, " deep");
  const ScopedValue deeper(lowering_.depth_, lowering_.depth_ + 1);
  const Callee target = lowering_.callees_[callee.number];
  const OriginId origin = lowering_.builder_.origin();
  Datum result = target.operand->kind == Operand::Kind::Function
                     ? call_function(*target.operand, std::move(arguments), effects, iteration)
                     : lower_expression(target, effects);
  lowering_.read_variables(result, effects);
  lowering_.builder_.resume(origin);
  return result;
}

Datum Lowering::SiteContext::invoke_link(const Datum& callee, std::vector<Datum> arguments,
                                         std::int64_t number) {
  const ScopedValue link(link_, std::optional(number));
  return invoke(callee, std::move(arguments), effects_, {});
}

bool Lowering::SiteContext::try_invoke(const Datum& callee, std::vector<Datum> arguments,
                                       Effects& effects, std::optional<Value> iteration,
                                       const std::function<void(const Datum&)>& take) {
  const OriginId origin = lowering_.builder_.origin();
  bool is_taken = false;
  std::optional<Error> error = error_in([&] {
    take(invoke(callee, std::move(arguments), effects, iteration));
    is_taken = true;
  });
  // No assertion runs for the sake of an error that may be dropped.
  if (error) lowering_.report_after(is_attempting_ ? Effects() : effects_, site_, *error);
  lowering_.builder_.resume(origin);
  return is_taken;
}

Datum Lowering::SiteContext::call_function(const Operand& function, std::vector<Datum> arguments,
                                           Effects& effects, std::optional<Value> iteration) {
  const Function& called = lowering_.graph_.functions[function.function];
  if (!Arity{called.required(), called.parameters.size()}.takes(arguments.size())) {
    throw Error(called.name, "() takes ", counted(std::ssize(called.parameters), "argument"),
                ", but would be given ", arguments.size())
        .at(function.span);
  }
  arguments.resize(called.parameters.size());
  const int number = lowering_.open_frame(site_, function.function, function.label, link_);
  Frame& opened = lowering_.frames_[number];
  opened.arguments = std::move(arguments);
  opened.effects = effects;
  if (iteration)
    opened.trip = opened.trip ? mixed(*opened.trip, *iteration) : cast(*iteration, DType::UInt64);
  lowering_.run({{number, called.result}});
  return lowering_.datum_of(number, {called.result}, effects);
}

Datum Lowering::SiteContext::lower_expression(const Callee& callee, Effects& effects) {
  const ScopedValue ambient(lowering_.ambient_, {{site_, effects}});
  lowering_.run_for(callee.frame, *callee.operand);
  return lowering_.evaluate(callee.frame, *callee.operand, effects);
}

bool Lowering::SiteContext::attempt(const std::function<bool()>& action) {
  // A node that has run cannot be taken back out of a sequence.
  if (lowering_.graph_.runs_in_sequence) return false;
  const std::size_t problems = lowering_.problems_.size();
  const std::size_t started = lowering_.started_.size();
  const ScopedValue attempting(is_attempting_, true);
  if (action()) return true;
  lowering_.problems_.erase(lowering_.problems_.begin() + problems, lowering_.problems_.end());
  for (const Site site : std::span(lowering_.started_).subspan(started)) {
    const auto slot = lowering_.slots_.find(site);
    if (slot != lowering_.slots_.end() && !slot->second.datum) lowering_.slots_.erase(slot);
  }
  return false;
}

}  // namespace tsrun
