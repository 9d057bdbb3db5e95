#pragma once

#include "core/error.h"
#include "ir/builder.h"
#include "ops/op.h"
#include "ops/op_context.h"

namespace tsrun {

/// The arguments of one use of an op, by parameter name. Each accessor checks its argument, and
/// throws an Error that points at it.
class Call {
 public:
  /// One argument per parameter; None takes the default.
  Call(const Op& op, std::vector<Datum> arguments, Builder& builder, OpContext& context);

  Builder& builder() const { return builder_; }
  OpContext& context() const { return context_; }
  const Datum& datum(std::string_view name) const { return arguments_[find(name)]; }
  bool has(std::string_view name) const { return !datum(name).is(Datum::Kind::None); }

  Value tensor(std::string_view name) const;
  /// The same, refusing a scalar.
  Value tensor_with_axis(std::string_view name) const;
  std::vector<Value> tensors(std::string_view name) const;
  /// The elements of a table, now. A literal takes the `usual` dtype if it can.
  Tensor table(std::string_view name, std::optional<DType> usual = {}) const;
  /// In that dtype, which a literal takes and any other number is cast to.
  Value number_as(std::string_view name, DType dtype) const;
  /// The number of a variable in the context's State.
  int variable(std::string_view name) const;
  /// The same for a list, or for a single one as a list of one.
  std::vector<int> variables(std::string_view name) const;

  /// A list, or a single integer as a list of one.
  Ints integers(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  /// The same two, for what can work with a symbol.
  Dims dims(std::string_view name) const;
  Dim dim(std::string_view name) const;
  /// One integer that is not negative.
  Dim size(std::string_view name) const;
  /// Integers that are not negative.
  Dims shape(std::string_view name) const;
  double number(std::string_view name) const;
  bool flag(std::string_view name) const;
  std::string text(std::string_view name) const;
  /// The place of the text among `choices`, in any letter case.
  std::size_t choice(std::string_view name, const std::vector<std::string>& choices) const;
  DType dtype(std::string_view name, DTypeSet accepts = dtypes::any) const;

  /// The parameter `axis`, for a tensor of that rank, counted from the front.
  std::int64_t axis(std::int64_t rank) const;
  /// Distinct axes counted from the front, in the order given. None is all of them.
  Ints axes(std::string_view name, std::int64_t rank) const;
  Ints sorted_axes(std::string_view name, std::int64_t rank) const;

  /// An error about one argument: "'name' of op ...".
  template <class... Parts>
  Error error(std::string_view name, const Parts&... parts) const {
    return Error("'", name, "' of ", op_.name, " ", parts...).at(datum(name).span);
  }

 private:
  std::size_t find(std::string_view name) const;
  DType tensor_dtype(std::size_t index) const;
  Tensor read_scalar(std::string_view name, bool (*accepts)(DType)) const;

  const Op& op_;
  std::vector<Datum> arguments_;
  Builder& builder_;
  OpContext& context_;
};

}  // namespace tsrun
