#pragma once

#include <set>

#include "formats/graphdef/node.h"

namespace tsrun::graphdef {

/// The functions of a GraphDef, and what else all its nodes share.
class Library {
 public:
  struct Function {
    Wiring wiring;
    std::size_t parameters;
    std::vector<std::string> output_names;
    std::vector<Edge> results;
    std::vector<int> effects;  ///< The nodes that run although no result needs them.
  };

  Library(Graph& graph, const protobuf::Message& graph_def, const SourcePtr& source);

  Graph& graph() const { return graph_; }
  /// The version of the format that the writer had.
  std::int64_t producer() const { return producer_; }

  bool has(const std::string& name) const { return functions_.contains(name); }
  const Function& function(const std::string& name) const;

  /// Adds the nodes of a function to the one whose result is `inside`, and gives its outputs. It is
  /// read anew for each call, since the variables and attributes that it is given may differ.
  Outputs read_call(const std::string& name, const Attributes& given, const NodeWriter& inside,
                    const Outputs& arguments);

  /// The number of each variable that has been declared, by its container and shared name.
  std::map<std::pair<std::string, std::string>, int> variables;
  std::set<std::string> variable_names;
  /// How many calls and loops are being read, one within the other.
  int depth = 0;

 private:
  Graph& graph_;
  std::int64_t producer_;
  std::map<std::string, Function> functions_;
  std::vector<std::string> calling_;
};

}  // namespace tsrun::graphdef
