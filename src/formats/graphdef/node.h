#pragma once

#include "formats/graphdef/wiring.h"
#include "formats/translation.h"

namespace tsrun::graphdef {

/// One side of a Switch. What comes from it has a value only if the predicate is `side`.
struct Guard {
  Operand predicate;
  Port origin;  ///< The predicate's, by which equal guards are known.
  bool side;

  bool operator==(const Guard& other) const { return origin == other.origin && side == other.side; }
};

/// The outer ones first.
using Guards = std::vector<Guard>;

void add_guards(Guards& guards, const Guards& more);

/// An output of a node, with what is known of it while the file is read.
struct Output {
  /// For the handle of a resource variable, this only carries the order of effects.
  Operand value;
  std::optional<Operand> variable;  ///< That of which it is a reference or a handle.
  bool is_handle = false;
  std::optional<Port> origin;  ///< The output that it merely passes on, if any.
  Guards guards;
  std::optional<Operand> fetched;  ///< What a fetch of it gives, if not `value`.
};

using Outputs = std::vector<Output>;

class Library;

/// One node of a GraphDef, while it is translated.
class TfNode : public NodeWriter {
 public:
  TfNode(Library& library, NodeId node, Attributes attributes, Outputs sources);

  Library& library() const { return library_; }
  const Attributes& attributes() const { return attributes_; }
  const Outputs& sources() const { return sources_; }
  // These throw if the node has no such input.
  const Output& source(std::size_t index) const;
  Expr input(std::size_t index) const { return use(source(index).value); }
  /// The variable that an input refers to. The node then runs after that input.
  Expr variable(std::size_t index) const;
  /// From `first` on, without the last `dropped`.
  Exprs inputs(std::size_t first = 0, std::size_t dropped = 0) const;
  Expr last_input() const { return input(std::max<std::size_t>(sources_.size(), 1) - 1); }

  /// `source` as an output of this node. A handle is given only once `first` has run.
  Output pass_on(const Output& source, const Expr& first = {}) const;
  /// Makes the parts that are added from now on run after `first`.
  void run_after(const Expr& first) const { graph()[node()].after.push_back(first.operand()); }

  bool has(std::string_view name) const { return attributes_.contains(name); }
  // These throw for an absent attribute, unless they are given a default.
  const protobuf::Message& attribute(std::string_view name) const;
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  double number(std::string_view name, std::optional<double> otherwise = {}) const;
  std::string text(std::string_view name, const std::optional<std::string>& otherwise = {}) const;
  DType dtype(std::string_view name = "T", std::optional<DType> otherwise = {}) const;
  // These give nothing for an absent one, an empty list or an unknown rank.
  std::optional<Ints> integers(std::string_view name) const;
  std::optional<Ints> declared_shape(std::string_view name) const;

  Expr ensure_shape(const Expr& x, const Expr& shape) const {
    return op("ensure_shape", {x, shape});
  }
  /// Makes the parts that are added from now on fail with `message` unless `condition` holds. One
  /// that is settled while lowering leaves nothing to run.
  void require(const Expr& condition, const std::string& message) const;
  /// The gradient of `forward` at `x`, given that of its result.
  Expr gradient(const Expr& x, const std::function<Expr(const Expr&)>& forward,
                const Expr& given) const;
  /// For a value of an attribute that tsrun cannot honour.
  static Error unsupported(std::string_view name);

 private:
  Library& library_;
  Attributes attributes_;
  Outputs sources_;
};

Outputs outputs_of(const Exprs& values);

}  // namespace tsrun::graphdef
