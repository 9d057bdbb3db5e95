#include "formats/native/archives.h"

#include "formats/native/node_forms.h"
#include "io/tensors/archive.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

class ArchiveReader {
 public:
  ArchiveReader(Graph& graph, NodeId id, const Doc& doc, bool holds_variables)
      : graph_(graph), whole_(graph[id]), holds_variables_(holds_variables) {
    std::vector<std::string> keys = {"archive", "dtype", "device"};
    if (holds_variables) keys.emplace_back("trainable");
    if (auto errors = doc.unknown_keys(keys, "an archive"); !errors.empty())
      throw ErrorList(std::move(errors));
    if (const Doc* flag = doc.find("trainable")) is_trainable_ = flag->as_bool("'trainable'");
    if (const Doc* dtype = doc.find("dtype")) {
      dtype_ = read_type(*dtype).dtype;
      if (!is_float(*dtype_))
        throw Error("the 'dtype' of an archive converts its floats, so it cannot be ", *dtype_)
            .at(dtype->span());
    }
  }

  void add_file(const Doc& file) {
    try {
      for (const StoredTensor& tensor :
           open_archive(named_at(file.span(), file.as_string("'archive'"))))
        add(tensor, file);
    } catch (Error& error) {
      error.at(file.span());
      throw;
    }
  }

 private:
  void add(const StoredTensor& stored, const Doc& file) {
    const std::string name = cat(whole_.name, "/", *stored.key);
    if (!keys_.insert(*stored.key).second)
      throw Error("an earlier file of this archive has '", *stored.key, "' too");
    if (graph_.find(name)) return;
    const NodeId id = graph_.add({{}, name, Node::Role::Constant, whole_.span, whole_.device});
    try {
      define(id, load_when_read(stored));
    } catch (Error& error) {
      // It matters only if the model uses it.
      graph_[id].body = Node::Invalid{error.at(file.span())};
    }
  }

  /// A cast is left to the graph, whose products read narrow weights as they are stored.
  void define(NodeId id, const Literal& literal) {
    const bool has_floats = is_float(literal.tensor.dtype());
    Operand value = Operand::of(literal, whole_.span);
    if (has_floats && dtype_ && (*dtype_ != literal.tensor.dtype() || !literal.has_dtype))
      value = graph_.add_part(
          id, Node::Apply{&registry().at("cast"), {value, Operand::text(name_of(*dtype_)), {}}},
          whole_.span);
    if (!has_floats || !holds_variables_) return graph_.define(id, value);
    graph_[id].role = Node::Role::Named;
    graph_[id].body = Node::Variable{static_cast<int>(graph_.variables.size())};
    graph_.variables.push_back({graph_[id].name, id, value, is_trainable_});
  }

  Graph& graph_;
  Node whole_;
  bool holds_variables_;
  bool is_trainable_ = true;
  std::optional<DType> dtype_;
  std::set<std::string> keys_;
};

/// Whether the expression of a node has that name in it.
bool names(const Graph& graph, NodeId node, NodeId named) {
  for (std::vector<NodeId> stack = {node}; !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    for (const NodeId used : dependencies_of(graph, id)) {
      if (used == named) return true;
      if (graph[used].role == Node::Role::Part && graph[used].function < 0 &&
          graph[used].name == graph[node].name)
        stack.push_back(used);
    }
  }
  return false;
}

}  // namespace

void add_archive(Graph& graph, NodeId id, const Doc& doc, bool holds_variables) {
  ArchiveReader reader(graph, id, doc, holds_variables);
  for (const Doc& file : one_or_many(*doc.find("archive"))) reader.add_file(file);
  graph[id].body = Node::Archive{};
}

void gather_members(Graph& graph, NodeId archive) {
  const std::string prefix = graph[archive].name + "/";
  for (const std::string& name : graph.names()) {
    if (!name.starts_with(prefix)) continue;
    // What a converted tensor is made of stands under that tensor's name.
    const Port member = *graph.find(name);
    const std::optional<Port> whole = graph.find(name.substr(0, name.rfind('/')));
    if (!whole || whole->node == archive || !names(graph, whole->node, member.node))
      graph[archive].owned.push_back(Operand::of(member));
  }
}

}  // namespace tsrun
