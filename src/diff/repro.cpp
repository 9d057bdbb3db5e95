#include "diff/repro.h"

#include <filesystem>

#include "core/file.h"
#include "export/freeze.h"
#include "formats/native/writer.h"
#include "graph/analysis.h"
#include "testing/new_test.h"
#include "testing/runner.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view model_name = "reproduction by tsrun diff";

void make_input(Node& node, const TensorType& type) {
  DeclaredType declared{type.dtype, std::vector<Dimension>()};
  for (const std::int64_t size : type.shape) declared.shape->push_back({size});
  node.body = Node::Input{declared};
  node.role = Node::Role::Named;
  node.after.clear();
}

/// The inputs that bound them may be cut off.
void fix_dimensions(Graph& graph, const std::vector<Feed>& feeds) {
  DimensionSizes sizes;
  for (const Feed& feed : feeds)
    note_dimensions(graph[port_of_feed(graph, feed).node], feed.literal.tensor.shape(), sizes);
  change_operands(graph, [&](Operand& operand) {
    if (operand.kind == Operand::Kind::Dimension && sizes.contains(operand.dimension))
      operand = Operand::integer(sizes.at(operand.dimension));
  });
}

TensorsByName feeds_of(const Side& candidate, Session& session, const Divergence& divergence) {
  TensorsByName feeds;
  const std::vector<FeedType> types = session.types_of(candidate.feeds);
  for (std::size_t i = 0; i < types.size(); ++i) {
    const auto& [name, literal, span] = candidate.feeds[i];
    const bool takes_bytes = literal.encoded && types[i].type.dtype == DType::String;
    feeds[name] = takes_bytes ? *literal.encoded : convert(literal, types[i].type.dtype);
  }
  for (const auto& [name, tensor] : divergence.inputs) feeds[name] = tensor;
  return feeds;
}

}  // namespace

void check_repro_folder(const std::string& folder) {
  std::error_code ignored;
  if (fs::exists(folder, ignored) && !fs::is_directory(folder, ignored))
    throw Error("--repro needs a folder, and this is a file").in_file(folder);
  const std::string model = folder + "/repro.yaml";
  if (fs::exists(model, ignored) && read_file(model).view().find(model_name) != std::string::npos)
    return;
  for (const char* name : {"repro.yaml", "repro.safetensors", "repro.test.yaml", "repro.data"}) {
    if (fs::exists(fs::path(folder) / name, ignored))
      throw Error("--repro would replace '", name, "', which it did not write").in_file(folder);
  }
}

Repro write_repro(const Side& candidate, const Divergence& divergence, const std::string& folder) {
  const std::unique_ptr<Session> session = candidate.start();
  const TensorsByName feeds = feeds_of(candidate, *session, divergence);
  Model model{candidate.graph};
  Graph& graph = model.graph;
  graph.name = model_name;
  graph.seed = session->seed();
  graph.outputs = {divergence.node};
  VariableValues variables;
  for (auto& [name, tensor] : session->variables(candidate.feeds))
    variables[name] = std::move(tensor);
  start_from(graph, variables);
  fix_dimensions(graph, candidate.feeds);
  for (const auto& [name, tensor] : feeds) {
    if (const Port port = *graph.find(name); port.result == Port::whole)
      make_input(graph[port.node], tensor.type());
  }
  const std::vector<bool> kept = find_needed_nodes(graph, {*graph.find(divergence.node)});
  const std::string& device = candidate.options.placement.device;
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    const bool computes =
        node.as<Node::Input>() == nullptr && node.role != Node::Role::Constant && node.function < 0;
    if (computes && device != "auto" && node.device.spec.empty()) node.device.spec = device;
  }

  NewCase test{.name = divergence.node + " agrees with the reference",
               .expect = {{divergence.node, divergence.expected}},
               .settings = {{"rtol", cat(divergence.drift.tolerance.rtol)},
                            {"atol", cat(divergence.drift.tolerance.atol)}}};
  for (const auto& [name, tensor] : feeds) {
    if (kept[graph.find(name)->node]) test.feeds.push_back({name, tensor});
  }
  const std::string stem = (fs::path(folder) / "repro").string();
  std::error_code ignored;  // Writing then says what is wrong.
  fs::create_directories(folder, ignored);
  write_native_model(std::move(model), kept, stem + ".yaml", stem + ".safetensors");
  fs::remove_all(stem + ".data", ignored);
  write_test_file(stem + ".test.yaml", "repro.yaml", test);

  const TestSuite suite = read_suite(stem + ".test.yaml");
  return {suite.path,
          !SuiteRunner(suite, candidate.devices, candidate.options).run(0).news.empty()};
}

}  // namespace tsrun
