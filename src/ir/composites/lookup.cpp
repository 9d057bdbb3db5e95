#include "ir/composites/lookup.h"

#include "core/convert.h"
#include "core/error.h"
#include "core/unicode.h"
#include "io/tensors/tensor_text.h"
#include "ir/builder.h"
#include "ir/composites/key_index.h"

namespace tsrun::composite {
namespace {

/// Integers that lie close together index a table, which any device can do.
std::optional<Value> positions_by_table(Value x, std::span<const std::int64_t> keys) {
  constexpr std::int64_t largest = std::int64_t{1} << 40;
  const auto [low, high] = std::ranges::minmax(keys);
  if (low < -largest || high > largest || high - low > 8 * std::ssize(keys) + 1024)
    return std::nullopt;
  std::vector<std::int64_t> table(high - low + 3, std::ssize(keys));
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) table[keys[i] - low + 1] = i;
  const auto before = static_cast<double>(low - 1);
  return gather(x.builder().constant(Tensor::of({std::ssize(table)}, table)),
                minimum(maximum(x, before), static_cast<double>(high + 1)) - before, 0);
}

Error not_a_key(const Tensor& tensor, std::int64_t index, const Tensor& keys) {
  std::vector<std::string> known(keys.count());
  for (std::int64_t i = 0; i < std::ssize(known); ++i) known[i] = element_text(keys, i);
  return Error("the value '", abridged(element_text(tensor, index)), "' is none of those it knows")
      .as(Error::Kind::Runtime)
      .hint("they are ", join_some(known));
}

}  // namespace

std::vector<Value> Lookup::decompose(const Inputs& inputs) const {
  const DType dtype = key_dtype(keys.dtype());
  const Value x = cast(*inputs[0], dtype);
  const Tensor wide = convert(keys, dtype);
  if (dtype == DType::Int64 && !must_find) {
    if (const std::optional<Value> positions = positions_by_table(x, wide.elements<std::int64_t>()))
      return {*positions};
  }
  const auto find_all =
      [*this, index = std::make_shared<const KeyIndex>(wide)](const std::vector<Tensor>& given) {
        Tensor positions({DType::Int64, given[0].shape()});
        for (std::int64_t i = 0; std::int64_t & position : positions.elements<std::int64_t>()) {
          position = index->find(given[0], i);
          if (must_find && position == index->missing()) throw not_a_key(given[0], i, keys);
          ++i;
        }
        return positions;
      };
  return {host_call_on_rows("lookup", {x}, {DType::Int64, x.shape()}, find_all)};
}

}  // namespace tsrun::composite
