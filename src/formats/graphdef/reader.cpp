#include "formats/graphdef/reader.h"

#include "formats/graphdef/schema.h"
#include "formats/graphdef/scope.h"
#include "formats/graphdef/tensor.h"
#include "formats/graphdef/text.h"
#include "frontend/analysis.h"
#include "frontend/cycles.h"

namespace tsrun {
namespace {

using namespace graphdef;
using protobuf::Message;

/// The first field of a GraphDef is a node, whose second is the name of an op. That of a
/// MetaGraphDef has a list of ops there, or nothing.
Message graph_in(const Message& file) {
  const std::vector<Message> firsts = file.messages(GraphDef::node);
  const std::string op = firsts.empty() ? "" : firsts[0].text(NodeDef::op);
  const bool is_meta = firsts.size() <= 1 && file.has(MetaGraphDef::graph_def) &&
                       (op.empty() || op.starts_with('\n'));
  return is_meta ? file.message(MetaGraphDef::graph_def) : file;
}

/// Savers, summaries and optimizers leave nodes unused that nobody means to fetch.
bool is_bookkeeping(const Definition& node) {
  return node.op == "NoOp" || node.op == "Assert" || node.op == "VarIsInitializedOp" ||
         node.op == "IsVariableInitialized" || node.op.ends_with("Summary") ||
         node.op.starts_with("Save") || node.op.starts_with("Restore") ||
         node.name.starts_with("gradients/") || node.name.ends_with("/Read/ReadVariableOp");
}

/// Freezing leaves inputs for lists and handles behind, which nothing uses and nobody could feed.
bool is_leftover(const Definition& node) {
  const auto dtype = node.attributes.find("dtype");
  return node.op == "Placeholder" && dtype != node.attributes.end() &&
         !known_dtype(dtype->second.integer(AttrValue::type));
}

/// The nodes that nothing uses and that compute something.
std::vector<std::string> outputs_of(const Graph& graph, const Wiring& wiring, Scope& scope) {
  std::vector<bool> is_used(wiring.size());
  for (int index = 0; index < wiring.size(); ++index) {
    for (const Edge& input : wiring[index].inputs) is_used[input.node] = true;
    for (const int control : wiring[index].controls) is_used[control] = true;
  }
  const std::vector<bool> assigns = find_assigning_nodes(graph);
  std::vector<std::string> names;
  for (int index = 0; index < wiring.size(); ++index) {
    const Definition& node = wiring[index];
    if (is_used[index] || node.loop >= 0 || is_bookkeeping(node) || is_leftover(node)) continue;
    const NodeId id = graph.find(node.name)->node;
    const Outputs& outputs = scope.read(index).outputs;
    if (!assigns[id] && graph[id].as<Node::Input>() == nullptr && !outputs.empty() &&
        outputs[0].guards.empty() && !outputs[0].is_handle)
      names.push_back(node.name);
  }
  return names;
}

Model read_graph(const Message& proto, const SourcePtr& source) {
  Model model;
  model.graph.format = "GraphDef";
  Library library(model.graph, proto, source);
  const Wiring wiring(proto.messages(GraphDef::node), {}, source);
  if (wiring.size() == 0) throw Error("the GraphDef has no nodes");
  Scope scope(library, wiring);
  // The inputs keep the file's order.
  for (const bool only_inputs : {true, false}) {
    for (int index = 0; index < wiring.size(); ++index) {
      const Definition& node = wiring[index];
      if (node.loop < 0 && !is_leftover(node) && (!only_inputs || node.op == "Placeholder"))
        scope.read(index);
    }
  }
  break_cycles(model.graph, model.problems);
  watch_gradient_sources(model.graph);
  model.graph.outputs = outputs_of(model.graph, wiring, scope);
  return model;
}

/// Without the blanks and comments at its start.
std::string_view skip_blanks(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with('#')) return text;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
}

}  // namespace

bool is_binary_graphdef(std::string_view bytes) {
  // The tags of the fields 1 and 2. The first is also a line break, but no text has the second.
  return (bytes.starts_with('\x0a') || bytes.starts_with('\x12')) &&
         bytes.substr(0, 1024).find('\x12') != std::string_view::npos;
}

Model read_binary_graphdef(const Bytes& bytes, const std::string& path) {
  try {
    Model model = read_graph(graph_in(Message(bytes)), nullptr);
    model.graph.binary_file = display_name(path);
    return model;
  } catch (Error& error) {
    error.in_file(display_name(path));
    throw;
  }
}

bool is_text_graphdef(std::string_view text) {
  text = skip_blanks(text);
  for (const std::string_view field :
       {"node", "library", "versions", "meta_info_def", "graph_def"}) {
    if (!text.starts_with(field)) continue;
    std::string_view rest = skip_blanks(text.substr(field.size()));
    if (rest.starts_with(':')) rest = skip_blanks(rest.substr(1));
    return rest.starts_with('{') || rest.starts_with('<') || rest.starts_with('[');
  }
  return false;
}

Model read_text_graphdef(const SourcePtr& source) {
  try {
    return read_graph(Message(encode_text(source)), source);
  } catch (Error& error) {
    if (!error.span()) error.in_file(source->name);
    throw;
  }
}

}  // namespace tsrun
