#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "frontend/graph.h"

namespace tsrun::exporting {

using Ref = std::int32_t;  ///< A node of a Net, and its value.
using Attribute = std::variant<std::int64_t, bool, std::string, Ints, DType>;
using Attributes = std::map<std::string, Attribute>;

/// A graph of another format's ops, before it is written down.
class Net {
 public:
  struct Node {
    std::string op;  ///< Empty for an input or a constant.
    std::vector<Ref> inputs;
    Attributes attributes;
    DType dtype = DType::Float32;
    int result = 0;                        ///< Which of the op's results is meant: its last one.
    std::optional<Tensor> value;           ///< Of a constant, or the default of an input.
    std::optional<DeclaredType> declared;  ///< Of an input.
    std::string origin;
  };
  struct Output {
    std::string name;
    Ref value;
    DeclaredType type;
  };

  explicit Net(std::string model) : name(std::move(model)) {}

  std::string name;
  std::string origin;  ///< What is added from now on is named after it.
  std::vector<Output> outputs;

  /// An op that is there already is not added again.
  Ref add(Node node);
  Ref constant(Tensor value);
  Ref input(std::string input_name, DeclaredType type, std::optional<Tensor> fallback);

  const Node& operator[](Ref ref) const { return nodes_[ref]; }
  Ref size() const { return static_cast<Ref>(nodes_.size()); }
  /// Null unless it is a constant.
  const Tensor* constant_at(Ref ref) const;

  struct Names {
    std::vector<std::string> nodes;  ///< Empty for those that no output needs.
    /// One that differs from the name of its node needs a node of its own.
    std::vector<std::string> outputs;
  };
  /// Distinct names. `spell` makes one fit for the format.
  Names names(std::string (*spell)(const std::string&)) const;

 private:
  Ref find_or_add(const std::string& key, Node node);

  std::vector<Node> nodes_;
  std::unordered_map<std::string, Ref> by_key_;
};

}  // namespace tsrun::exporting
