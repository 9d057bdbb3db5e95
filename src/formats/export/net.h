#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "frontend/graph.h"

namespace tsrun::exporting {

using Ref = std::int32_t;   ///< A node of a Net, and its value.
constexpr Ref absent = -1;  ///< In place of an optional input.

/// A branch or the body of a loop, by its number. The graph itself is 0.
enum class Scope : std::int32_t {};

using Strings = std::vector<std::string>;
using Attribute = std::variant<std::int64_t, bool, float, std::string, Ints, Strings, DType, Scope,
                               std::vector<float>, Tensor>;
using Attributes = std::map<std::string, Attribute>;

/// A graph of another format's ops, before it is written down.
class Net {
 public:
  struct Node {
    std::string op;  ///< Empty for an input, a constant or a later result of its one input.
    std::vector<Ref> inputs;
    Attributes attributes;
    DType dtype = DType::Float32;
    int results = 1;                       ///< The node stands for the first.
    int result = 0;                        ///< Which one it is, if it is a later one.
    std::optional<Tensor> value;           ///< Of a constant, or the default of an input.
    std::optional<DeclaredType> declared;  ///< Of an input.
    std::string origin;
    std::string own_name;  ///< That of the model's node whose whole value it is, if any.
    Scope scope{};
    Ref after = absent;  ///< It runs only if that does.
  };
  struct Subgraph {
    std::vector<Ref> parameters;
    std::vector<Ref> outputs;
  };
  struct Output {
    std::string name;
    Ref value;
    DeclaredType type;
    Labels labels;
  };

  explicit Net(std::string model) : name(std::move(model)) {}

  std::string name;
  std::string origin;  ///< What is added from now on is named after it.
  std::vector<Output> outputs;

  /// An op that is there already is not added again.
  Ref add(Node node);
  Ref constant(Tensor value);
  Ref input(std::string input_name, DeclaredType type, std::optional<Tensor> fallback);
  Ref result(Ref node, int index, DType dtype);
  /// Gives it the name of the model's node whose value it is, unless it has one.
  void call(Ref ref, const std::string& node_name);

  /// What is added until close() is seen only within a new scope. In a format without subgraphs,
  /// all of it runs only if the op `pivot` does.
  void open(std::optional<Node> pivot = {});
  Ref parameter(DeclaredType type);
  Scope close(std::vector<Ref> results);
  /// Whether it is an op of the scope that is open, or a result of one.
  bool is_made_here(Ref ref) const {
    const Node& node = nodes_[ref];
    return node.scope == open_.back().scope && !node.declared && !node.value;
  }
  /// How many scopes are open.
  int depth() const { return static_cast<int>(open_.size()) - 1; }

  const Subgraph& operator[](Scope scope) const { return subgraphs_[static_cast<int>(scope)]; }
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
  struct OpenScope {
    Scope scope{};
    Ref pivot = absent;
    std::vector<std::string> keys;  ///< Of its ops.
  };

  Ref find_or_add(const std::string& key, Node node);
  std::vector<bool> find_needed() const;

  std::vector<Node> nodes_;
  std::unordered_map<std::string, Ref> by_key_;
  std::vector<Subgraph> subgraphs_{1};
  std::vector<OpenScope> open_{1};
};

}  // namespace tsrun::exporting
