#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using params::tensor;

Op named(Names names, std::string_view doc, std::vector<Param> params,
         std::function<Datum(Call&)> lower) {
  const std::string_view name = names.front();
  names.erase(names.begin());
  return {name, std::move(names), doc, std::move(params), std::move(lower)};
}

}  // namespace

Op unary(Names names, std::string_view doc, DTypeSet accepts, Scalar function) {
  return named(std::move(names), doc, {tensor("x", accepts)},
               [=](Call& call) { return map(function, {call.tensor("x")}); });
}

Op binary(Names names, std::string_view doc, DTypeSet accepts, Scalar function) {
  return named(std::move(names), doc, {tensor("x", accepts), tensor("y", accepts)},
               [=](Call& call) {
                 return map(function, {call.tensor("x"), call.tensor("y")});
               });
}

Op unary(Names names, std::string_view doc, DTypeSet accepts, Value (*formula)(Value),
         std::string_view parameter) {
  return named(std::move(names), doc, {tensor(parameter, accepts)}, [=](Call& call) {
    const Value x = call.tensor(parameter);
    return narrow_like(formula(widen(x)), x);
  });
}

Op binary(Names names, std::string_view doc, DTypeSet accepts, Value (*formula)(Value, Value)) {
  return named(std::move(names), doc, {tensor("x", accepts), tensor("y", accepts)},
               [=](Call& call) {
                 const Value x = call.tensor("x");
                 const Value y = call.tensor("y");
                 return narrow_like(formula(widen(x), widen(y)), x);
               });
}

}  // namespace tsrun
