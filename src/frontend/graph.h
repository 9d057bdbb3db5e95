#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "core/declared_type.h"
#include "core/error.h"
#include "ops/op.h"

// A model as its author wrote it. Shapes are not known yet: lowering works them out.

namespace tsrun {

using NodeId = std::int32_t;

/// A node's value; or, for an op with several results, one of them.
struct Port {
  static constexpr int whole = -1;

  NodeId node = -1;
  int result = whole;

  auto operator<=>(const Port&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// An argument as it is written.
struct Operand {
  enum class Kind : std::uint8_t {
    None,
    Port,
    Literal,
    Dimension,
    Function,
    List,
    Slice,
    Ellipsis
  };

  Kind kind = Kind::None;
  Port port;
  std::optional<Literal> literal;
  std::string dimension;
  int function = -1;
  std::vector<Operand> items;  ///< Of a list; or start, stop and step.
  Span span;
  std::string label;  ///< For a function: see Node::Invoke.

  static Operand of(Port port, Span span = {}) {
    return {.kind = Kind::Port, .port = port, .span = std::move(span)};
  }
  static Operand of(Literal literal, Span span = {}) {
    return {.kind = Kind::Literal, .literal = std::move(literal), .span = std::move(span)};
  }
  static Operand list(std::vector<Operand> items, Span span = {}) {
    return {.kind = Kind::List, .items = std::move(items), .span = std::move(span)};
  }
  // Literals without a dtype.
  static Operand integer(std::int64_t number) { return of(Literal{Tensor::scalar(number), false}); }
  static Operand number(double number) { return of(Literal{Tensor::scalar(number), false}); }
  static Operand flag(bool value) { return of(Literal{Tensor::scalar(value), false}); }
  static Operand text(std::string_view text) {
    return of(Literal{Tensor::of_strings({}, {std::string(text)}), false});
  }
};

struct Node {
  /// A placeholder.
  struct Input {
    DeclaredType type;
    Operand fallback;
    bool is_weak = false;  ///< It is a column of numbers, which takes its dtype from each use.
  };
  /// An op, with one argument for each of its parameters.
  struct Apply {
    const Op* op;
    std::vector<Operand> arguments;
  };
  /// A call of one of the graph's functions. An argument that is None takes its default.
  struct Invoke {
    int function;
    std::vector<Operand> arguments;
    /// If the function has variables, their names begin with this. It follows the labels of the
    /// calls around it, unless it starts with a slash.
    std::string label;
  };
  /// In a function: the caller's argument.
  struct Parameter {
    int index;
    Operand fallback;
  };
  struct Define {
    Operand value;
  };
  /// One of the `count` names in `a, b: op(...)`.
  struct Unpack {
    Operand list;
    int index;
    int count;
  };
  /// One of the graph's variables. Whatever uses it reads it.
  struct Variable {
    int index;
  };
  /// In a function: a variable that each call has for itself. It stands for the node that the
  /// call's labels and its own name make up. See owned_variables.h.
  struct Own {
    Operand initial;  ///< A function without parameters.
    bool is_trainable = true;
  };
  /// What is indexed by a key to give the node NAME/KEY. It owns all those.
  struct Archive {};
  /// Cannot run. That is an error only once something needs it, unless the reader reported it.
  struct Invalid {
    std::optional<Error> error;
    std::vector<Operand> arguments;
    std::string op;  ///< The op that tsrun lacks, if that is the cause.
  };

  enum class Role : std::uint8_t {
    Named,
    Constant,  ///< Named; and if it is a literal, it takes its dtype from each use.
    Part,      ///< Part of the expression of the node whose name it bears.
  };

  using Body = std::variant<Invalid, Input, Apply, Invoke, Parameter, Define, Unpack, Variable, Own,
                            Archive>;

  Body body;
  std::string name;
  Role role = Role::Named;
  Span span;
  DeviceRequest device;
  std::vector<Operand> after;  ///< What must run first.
  int function = -1;           ///< The function that it belongs to, if any.
  int part = 0;                ///< Tells the parts of one expression apart.
  bool is_watched = false;     ///< A gradient is taken with respect to it.
  bool is_imported = false;
  std::string foreign_op;  ///< In the file of another program: what that calls its op.
  /// Outside any function: the variables of its calls, or the tensors of an archive.
  std::vector<Operand> owned;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&body);
  }
};

struct Function {
  std::string name;
  std::vector<std::string> parameters;
  NodeId result = -1;
  Span span;
  int parent = -1;           ///< The function that it stands in, whose nodes it may use.
  std::size_t optional = 0;  ///< So many of the last parameters have defaults.
  bool is_from_library = false;
  bool is_initial = false;  ///< It gives a Node::Own its first value.

  std::size_t required() const { return parameters.size() - optional; }
};

struct Variable {
  std::string name;
  NodeId node = -1;  ///< A Node::Variable that stands for it.
  Operand initial;
  bool is_trainable = true;
  /// As in imported graphs, where a node must assign it. `initial` then only tells its usual type.
  bool starts_unset = false;
  std::optional<DType> dtype;
  /// It is that of a Node::Own, which gives its first value unless it has an `initial`.
  bool is_owned = false;
  NodeId owner = -1;  ///< The first call that owns it.
};

inline constexpr const char* training_name = "training";

class Graph {
 public:
  std::string name;
  std::string file;          ///< Where it was read from, if anywhere.
  std::string binary_file;   ///< What errors name, if the nodes have no place in a text.
  std::string format;        ///< That of another program, such as "ONNX". Empty for tsrun's own.
  bool is_from_gem = false;  ///< tensor_stream's files have no `format`: their ops are tsrun's.
  std::int64_t seed = 0;
  std::vector<Function> functions;
  std::vector<Variable> variables;
  /// A file with values for the variables, which comes with the model.
  std::string checkpoint;
  /// As in tensor_stream: nodes run in the order in which they are needed, and each sees all
  /// assignments so far.
  bool runs_in_sequence = false;
  /// The names that are fetched by default.
  std::vector<std::string> outputs;

  /// A named node outside any function must have a new name.
  NodeId add(Node node);

  /// The constant `training`, which is false unless it is fed. It is added at its first use, unless
  /// the model has a node of that name.
  Port use_training(const Span& span);
  bool is_built_in(NodeId id) const { return id == training_; }
  bool has_built_in_training() const { return training_ >= 0; }

  /// Adds a variable that no file declares, for a call to own.
  NodeId add_implied(const std::string& variable, const Span& span);
  /// Whether it is such a variable, and has not been given an initial value since.
  bool is_implied(NodeId id) const;
  bool is_from_library(const Node& node) const {
    return node.function >= 0 && functions[node.function].is_from_library;
  }

  /// Adds a part of the expression of `owner`, whose name, device and order it shares.
  Operand add_part(NodeId owner, Node::Body body, const Span& span);
  /// Makes `value` the value of the node `id`. If that is the part added last, the two become one.
  void define(NodeId id, Operand value);
  /// Makes an input a constant with the value of its default.
  void fix_at_default(NodeId input);
  /// Cuts the graph at a node, which becomes an input.
  void make_input(NodeId id, DeclaredType type);

  Node& operator[](NodeId id) { return nodes_[id]; }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }

  /// By exact name, or else as NAME:N.
  std::optional<Port> find(const std::string& wanted) const;
  /// Those that `find` knows, in the order written.
  std::vector<std::string> names() const;
  const std::vector<NodeId>& inputs() const { return inputs_; }

 private:
  std::vector<Node> nodes_;
  std::vector<NodeId> inputs_;
  NodeId training_ = -1;
  std::unordered_map<std::string, NodeId> by_name_;
};

/// NAME and N, if it reads NAME:N.
std::optional<std::pair<std::string, int>> split_result(const std::string& name);

Error duplicate_name(const Node& second, const Node& first);

enum class Operands : std::uint8_t {
  All,
  Written,  ///< Without what the node owns.
  Eager,    ///< Also without the callees, which their op may never run.
};

/// The operands of a node's body and of its `after`.
std::vector<const Operand*> operands_of(const Node& node, Operands which = Operands::All);

/// Calls `visit` on `operand` and on everything in it.
template <class Visit>
void for_each_part(const Operand& operand, const Visit& visit) {
  visit(operand);
  for (const Operand& item : operand.items) for_each_part(item, visit);
}

/// Calls `change` on each operand of a node, and on everything in those.
void change_operands(Node& node, const std::function<void(Operand&)>& change);
/// The same for all nodes and initial values.
void change_operands(Graph& graph, const std::function<void(Operand&)>& change);

std::vector<NodeId> nodes_in(const Operand& operand);

/// The nodes that a node names, and the results of the functions that it calls.
std::vector<NodeId> dependencies_of(const Graph& graph, NodeId id, Operands which = Operands::All);

}  // namespace tsrun
