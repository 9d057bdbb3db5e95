#pragma once

#include "ir/rules.h"

namespace tsrun::prim {

/// A value that is supplied for each run.
struct Input {
  static constexpr std::string_view name = "input";

  enum class Source : std::uint8_t {
    Feed,
    Step,      ///< The int64 number of the run, or in a loop's body of the iteration.
    Variable,  ///< Its value at the start of the run.
    Carried,   ///< Computed by an earlier plan; in a loop's body, an input of the loop.
  };
  Source source;
  std::size_t index;
  ValueType type;

  /// Whether it is supplied on the device of its origin, and not on the host.
  bool is_resident() const { return source == Source::Variable || source == Source::Carried; }

  ValueType infer(InputTypes) const { return type; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap& at) const {
    return at.result(
        emit(at.builder, Input{source, index, {type.dtype, at.with_rows(type.shape)}}, {}));
  }
  Cost cost(const Sized&) const { return {}; }
  std::string print() const {
    constexpr std::array sources = {"feed ", "step ", "variable ", "carried "};
    return cat(sources[static_cast<std::size_t>(source)], index);
  }
  bool operator==(const Input&) const = default;
};

}  // namespace tsrun::prim
