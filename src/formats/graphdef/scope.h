#pragma once

#include "formats/graphdef/library.h"

namespace tsrun::graphdef {

/// Translates nodes on demand, each after its inputs, into the model or into one of its functions.
/// The condition and the body of a loop are each a scope over the same nodes.
class Scope {
 public:
  struct Result {
    Outputs outputs;
    Operand done;  ///< What a control input on it waits for.
    Guards guards;
    std::vector<std::string> output_names;
    bool is_invalid = false;  ///< Its one output then stands for all that it should have.
  };

  /// For the model itself.
  Scope(Library& library, const Wiring& wiring) : library_(library), wiring_(wiring) {}
  /// For the function whose result is `inside`. `given` are the attributes of its call.
  Scope(Library& library, const Wiring& wiring, const NodeWriter& inside, Attributes given);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { library_.depth = outer_depth_; }

  /// Gives a node a value from outside, in place of its own.
  void bind(int index, Output output);
  const Result& read(int index);
  Output output(const Edge& edge);

 private:
  std::vector<int> needs_of(const Definition& node) const;
  /// The nodes whose inputs are those of `node`: the loop's Enter nodes, if it is an Exit.
  std::vector<const Definition*> entries_of(const Definition& node) const;
  Result translate(const Definition& node);
  Output known_output(const Edge& edge) const;
  Attributes attributes_of(const Definition& node) const;
  NodeId declare(const Definition& node, std::vector<Operand> after);
  Outputs apply(const Definition& node, const TfNode& writer, Result& result);
  void publish(NodeId id, Result& result);

  // In loops.cpp.
  Expr leave_loop(const Definition& exit, const TfNode& writer);
  Exprs read_loop(int number, const TfNode& writer);
  void enter_loop(Scope& inner, int number, const Exprs& carried) const;
  Output entering(int enter) const;

  Library& library_;
  const Wiring& wiring_;
  int outer_depth_ = library_.depth;
  int function_ = -1;
  int loop_ = -1;
  std::string prefix_;
  Attributes given_;
  std::unordered_map<int, Result> results_;
  std::map<int, std::vector<Operand>> loop_results_;
};

}  // namespace tsrun::graphdef
