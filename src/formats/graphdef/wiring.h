#pragma once

#include <map>
#include <unordered_map>

#include "core/error.h"
#include "io/protobuf/message.h"

// The nodes of a graph or a function as the file has them, with their inputs looked up.

namespace tsrun::graphdef {

using Attributes = std::map<std::string, protobuf::Message, std::less<>>;

Attributes read_attributes(const std::vector<protobuf::Message>& entries);

struct Edge {
  int node = -1;
  std::string output;  ///< In a function: the name of the output from which `index` counts.
  std::size_t index = 0;
};

struct Definition {
  std::string name;
  std::string op;
  std::string device;
  Attributes attributes;
  Span span;
  std::vector<Edge> inputs;
  std::vector<int> controls;
  int loop = -1;  ///< The innermost one that its outputs are in.

  /// Also for the op's version on references, such as RefSwitch.
  bool is(std::string_view wanted) const {
    return op == wanted || (op.starts_with("Ref") && std::string_view(op).substr(3) == wanted);
  }
  Error error(std::string_view message) const {
    return Error("node '", name, "': ", message).at(span);
  }
};

/// A loop of TensorFlow 1: the nodes between the Enter and Exit nodes of one frame.
struct Loop {
  struct Carried {
    int merge;
    Edge first;
    Edge next;
  };

  int parent = -1;
  int condition = -1;
  std::vector<int> enters;
  std::vector<Carried> carried;
};

class Wiring {
 public:
  /// A function's `parameters` become its first nodes. `source` is null for a binary file.
  Wiring(const std::vector<protobuf::Message>& protos, const std::vector<std::string>& parameters,
         const SourcePtr& source);

  const Definition& operator[](int index) const { return nodes_[index]; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const Loop& loop(int index) const { return loops_[index]; }

  /// For NODE, NODE:N or NODE:OUTPUT:N. Throws if there is no such node.
  Edge edge(const std::string& text) const;
  /// Whether a node is the Switch that lets a carried value into a loop's body or out of the loop.
  bool is_loop_switch(const Definition& node) const;

 private:
  void add(Definition node);
  void connect(Definition& node, const std::vector<std::string>& inputs) const;
  void find_loops();
  void describe_loops();

  std::vector<Definition> nodes_;
  std::vector<Loop> loops_;
  std::unordered_map<std::string, int> by_name_;
};

}  // namespace tsrun::graphdef
