#pragma once

#include <functional>
#include <string_view>
#include <variant>

#include "ops/datum.h"

namespace tsrun {

class Call;

struct DTypeSet {
  bool (*contains)(DType);
  std::string_view description;
};

namespace dtypes {
inline constexpr DTypeSet any = {[](DType) { return true; }, "of any dtype"};
inline constexpr DTypeSet floats = {is_float, "float"};
inline constexpr DTypeSet integers = {is_integer, "integer"};
inline constexpr DTypeSet numbers = {is_number, "integer or float"};
inline constexpr DTypeSet bools = {[](DType t) { return t == DType::Bool; }, "bool"};
inline constexpr DTypeSet strings = {[](DType t) { return t == DType::String; }, "string"};
inline constexpr DTypeSet bits = {[](DType t) { return t == DType::Bool || is_integer(t); },
                                  "bool or integer"};
inline constexpr DTypeSet ordered = {[](DType t) { return t == DType::Bool || is_number(t); },
                                     "bool, integer or float"};
}  // namespace dtypes

/// One parameter of an op. Any but text and dtypes may be given something that the graph computes.
struct Param {
  enum class Kind : std::uint8_t {
    Tensor,
    Tensors,
    Integer,
    Integers,
    Number,
    Flag,
    Text,
    DType,
    Index,
    Variable,  ///< Or a list of them.
    Sources,   ///< Tensors or variables, with respect to which a gradient is taken.
    Callee,    ///< A function or an expression, which the op lowers when it wants to.
  };
  /// The monostate is None.
  using Default = std::variant<std::monostate, bool, int, double, const char*>;

  std::string_view name;
  Kind kind;
  DTypeSet accepts = dtypes::any;
  /// An op's tensors all have one dtype, except for those marked apart().
  bool is_apart = false;
  /// Libraries disagree on where an axis goes, and on the order of a few other arguments.
  bool is_keyword_only = name == "axis";
  std::optional<Default> fallback;
  std::string_view alias;

  bool takes_variables() const { return kind == Kind::Variable || kind == Kind::Sources; }

  Param apart() const {
    return with([](Param& p) { p.is_apart = true; });
  }
  Param keyword() const {
    return with([](Param& p) { p.is_keyword_only = true; });
  }
  Param also(std::string_view other_name) const {
    return with([&](Param& p) { p.alias = other_name; });
  }
  Param or_none() const { return otherwise({}); }
  Param otherwise(Default value) const {
    return with([&](Param& p) { p.fallback = value; });
  }

 private:
  template <class Change>
  Param with(const Change& change) const {
    Param copy = *this;
    change(copy);
    return copy;
  }
};

namespace params {
inline Param tensor(std::string_view name, DTypeSet accepts = dtypes::any) {
  return {name, Param::Kind::Tensor, accepts};
}
/// A tensor whose elements are read while lowering.
inline Param table(std::string_view name, DTypeSet accepts = dtypes::any) {
  return tensor(name, accepts).apart();
}
inline Param tensors(std::string_view name, DTypeSet accepts = dtypes::any) {
  return {name, Param::Kind::Tensors, accepts};
}
inline Param integer(std::string_view name) { return {name, Param::Kind::Integer}; }
inline Param integers(std::string_view name) { return {name, Param::Kind::Integers}; }
inline Param number(std::string_view name) { return {name, Param::Kind::Number}; }
inline Param flag(std::string_view name) { return Param{name, Param::Kind::Flag}.otherwise(false); }
inline Param text(std::string_view name) { return {name, Param::Kind::Text}; }
inline Param dtype(std::string_view name) { return {name, Param::Kind::DType}; }
inline Param variable(std::string_view name) { return {name, Param::Kind::Variable}; }
inline Param callee(std::string_view name) { return {name, Param::Kind::Callee}; }
}  // namespace params

/// A use of an op, which `tsrun ops OP` and the manual show and the tests run.
struct OpExample {
  std::string_view expression;
  /// Floats have a point and at most four significant digits. Commas separate several results.
  /// An op without a value has none, and a failure is "error: " and its message.
  std::string_view result;
  /// The YAML of a model that defines the names in the expression, if it has any.
  std::string_view model;
};

/// Everything about an op. Checking, `tsrun ops` and the manual all derive from this, and since it
/// is lowered to primitives it needs no kernel.
struct Op {
  std::string_view name;
  std::vector<std::string_view> aliases;
  std::string_view doc;
  std::vector<Param> params;
  std::function<Datum(Call&)> lower;
  bool assigns = false;  ///< It changes variables or files, and so is never run by default.
  /// It turns a file or a text into what a model takes. `batch` runs it ahead, on other threads.
  bool prepares = false;
  std::string_view group;  ///< Set by the registry.
  OpExample example;       ///< Set by the registry.

  /// "matmul(a, b, transpose_a=false, transpose_b=false)"
  std::string signature() const;
};

/// What a parameter takes, in words: "float tensor", "list of integers".
std::string describe(const Param& param);

}  // namespace tsrun
