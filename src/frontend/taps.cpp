#include "frontend/taps.h"

#include <cmath>

#include "core/non_finite.h"
#include "ir/algebra.h"
#include "ops/library/conditionals.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

Value any(Value mask) { return reduce(Reduction::Max, mask, axis_range(0, mask.rank())); }
Value has_nan(Value x) { return any(!equal(x, x)); }
Value is_infinite(Value x) { return equal(abs(x), infinity); }
Value has_either(Value x) { return any(!(abs(x) < infinity)); }

bool broadcasts_to(const Dims& part, const Dims& whole) {
  return part.size() <= whole.size() &&
         std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                    [](auto own, auto size) { return own == 1 || own == size; });
}

bool is_finite(const Tensor& tensor) {
  for (std::int64_t i = 0, count = is_float(tensor.dtype()) ? tensor.count() : 0; i < count; ++i) {
    if (!std::isfinite(tensor.number_at(i))) return false;
  }
  return true;
}

}  // namespace

void Taps::watch(const std::string& name, const Span& span, const Datum& datum) {
  if (datum.is(Datum::Kind::List)) {
    for (std::size_t i = 0; i < datum.items.size(); ++i)
      watch(cat(name, ":", i), span, datum.items[i]);
  } else if (datum.is(Datum::Kind::Value) || datum.is(Datum::Kind::Literal)) {
    const auto show = [see = inspection_.see, name, span](const std::vector<Tensor>& given) {
      see(name, span, given[0]);
    };
    context_.effects().require(
        host_effect(context_, builder_, "watch", {to_value(builder_, datum)}, show));
  }
}

/// Nothing if it is known to be finite.
std::optional<Value> Taps::floats_in(const Datum& datum) {
  if (datum.is(Datum::Kind::Literal) && !is_finite(datum.literal->tensor))
    return builder_.constant(settle(*datum.literal));
  if (!datum.is(Datum::Kind::Value) || !is_float(datum.value.dtype()) || datum.value.count() == 0)
    return std::nullopt;
  return datum.value;
}

/// An infinity in an input excuses those in the result: for an elementwise op, only in its own
/// place.
Value Taps::has_new_infinity(NonFinite::Source source, Value value, const Inputs& inputs) {
  // A variable may start from one, as a running maximum does.
  if (source == NonFinite::Source::Variable) return builder_.constant(Tensor::scalar(false));
  const bool is_elementwise = builder_.program()[value.id()].as<prim::Map>() != nullptr;
  Value is_new = is_infinite(value);
  for (const auto& [name, input] : inputs) {
    const std::optional<Value> floats = floats_in(input);
    if (!floats || source == NonFinite::Source::Gradient) continue;
    const bool is_aligned = is_elementwise && broadcasts_to(floats->shape(), value.shape());
    is_new = is_new & !(is_aligned ? is_infinite(*floats) : any(is_infinite(*floats)));
  }
  return any(is_new);
}

void Taps::check(const NonFinite& finding, const Datum& datum, const Inputs& inputs,
                 std::optional<Value> is_live) {
  for (const Datum& item : datum.items) check(finding, item, inputs, is_live);
  const std::optional<Value> value = floats_in(datum);
  if (!value) return;
  // The inner test runs only if the outer one fails.
  const Value token =
      only_if(has_either(*value),
              only_if(has_nan(*value) | has_new_infinity(finding.source, *value, inputs),
                      report(finding, *value, inputs)));
  context_.effects().require(is_live ? only_if(*is_live, token) : token);
}

Value Taps::report(NonFinite finding, Value value, const Inputs& inputs) {
  std::vector<Value> values = {value};
  std::vector<std::size_t> places;  // In the finding, of the values after the first.
  for (const auto& [name, input] : inputs) {
    if (input.is(Datum::Kind::Value)) {
      values.push_back(input.value);
      places.push_back(finding.inputs.size());
    }
    finding.inputs.push_back({name, input.literal ? input.literal->tensor : Tensor()});
  }
  const auto tell = [=, listener = inspection_.on_non_finite](const std::vector<Tensor>& given) {
    NonFinite whole = finding;
    whole.value = given[0];
    for (std::size_t i = 0; i < places.size(); ++i) whole.inputs[places[i]].tensor = given[i + 1];
    listener(whole);
  };
  return host_effect(context_, builder_, "fail", std::move(values), tell,
                     prim::Host::Effect::Fails);
}

}  // namespace tsrun
