#include "tools/diff/repro.h"

#include <filesystem>

#include "formats/export/freeze.h"
#include "formats/native/writer.h"
#include "frontend/analysis.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "ops/registry.h"
#include "tools/test/new_test.h"
#include "tools/test/runner.h"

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

TensorsByName feeds_of(const Side& candidate, Session& session, const Extract& extract) {
  TensorsByName feeds;
  const std::vector<FeedType> types = session.types_of(candidate.feeds);
  for (std::size_t i = 0; i < types.size(); ++i) {
    const auto& [name, literal, span] = candidate.feeds[i];
    const bool takes_bytes = literal.encoded && types[i].type.dtype == DType::String;
    feeds[name] = takes_bytes ? *literal.encoded : convert(literal, types[i].type.dtype);
  }
  for (const auto& [name, tensor] : extract.inputs) feeds[name] = tensor;
  return feeds;
}

/// The candidate in its state, with the fed nodes as inputs, and on its device.
Graph graph_for(const Side& candidate, Session& session, const TensorsByName& feeds) {
  Graph graph = candidate.graph;
  graph.name = model_name;
  graph.seed = session.seed();
  VariableValues variables;
  for (auto& [name, tensor] : session.variables(candidate.feeds))
    variables[name] = std::move(tensor);
  start_from(graph, variables);
  fix_dimensions(graph, candidate.feeds);
  for (const auto& [name, tensor] : feeds) {
    if (const Port port = *graph.find(name); port.result == Port::whole)
      make_input(graph[port.node], tensor.type());
  }
  const std::string& device = candidate.options.placement.device;
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    const bool computes =
        node.as<Node::Input>() == nullptr && node.role != Node::Role::Constant && node.function < 0;
    if (computes && device != "auto" && node.device.spec.empty()) node.device.spec = device;
  }
  return graph;
}

/// The expected value in the result's dtype; nothing if it must stay as wide as it is to keep a
/// value from overflowing, or the drift from being rounded away.
std::optional<Tensor> narrowed(const Extract& extract, DType dtype) {
  const Tensor& wide = extract.expected;
  if (extract.holds_dtype || !is_float(dtype) || !is_float(wide.dtype())) return wide;
  const Tensor narrow = convert(wide, dtype);
  const Limits limits{extract.tolerance.rtol / 4, extract.tolerance.atol / 4};
  return measure_drift(narrow, wide, limits).differs() ? std::nullopt : std::optional(narrow);
}

/// Adds a node that casts another to float64, and gives its name.
std::string add_widened(Graph& graph, const std::string& node) {
  std::string name = "in_float64";
  while (graph.find(name)) name += "_";
  graph.add({Node::Apply{&registry().at("cast"),
                         {Operand::of(*graph.find(node)), Operand::text("float64")}},
             name});
  return name;
}

NamedTensor expectation_for(const Extract& extract, Side side, Graph& graph) {
  side.run_first.insert(side.run_first.end(), extract.run.begin(), extract.run.end());
  const DType dtype = side.values_of({extract.node}, extract.inputs).at(extract.node).dtype();
  if (std::optional<Tensor> narrow = narrowed(extract, dtype))
    return {extract.node, std::move(*narrow)};
  return {add_widened(graph, extract.node), convert(extract.expected, DType::Float64)};
}

/// Gives the test file.
std::string write_extract(Side candidate, const Extract& extract, const std::string& folder) {
  candidate.run_first = extract.done;
  const std::unique_ptr<Session> session = candidate.start();
  const TensorsByName feeds = feeds_of(candidate, *session, extract);
  Model model{graph_for(candidate, *session, feeds)};
  Graph& graph = model.graph;
  NewCase test{
      .name = extract.node + " agrees with the reference",
      .run = extract.run,
      .expect = {expectation_for(extract, candidate, graph)},
      .settings = {{"rtol", cat(extract.tolerance.rtol)}, {"atol", cat(extract.tolerance.atol)}}};
  graph.outputs = {test.expect[0].name};
  std::vector<Port> wanted = {*graph.find(graph.outputs[0])};
  for (const std::string& node : extract.run) wanted.push_back(*graph.find(node));
  const std::vector<bool> kept = find_needed_nodes(graph, wanted);
  for (const auto& [name, tensor] : feeds) {
    if (kept[graph.find(name)->node]) test.feeds.push_back({name, tensor});
  }
  const std::string stem = (fs::path(folder) / "repro").string();
  std::error_code ignored;  // Writing then says what is wrong.
  fs::create_directories(folder, ignored);
  write_native_model(std::move(model), kept, stem + ".yaml", stem + ".safetensors");
  fs::remove_all(stem + ".data", ignored);
  write_test_file(stem + ".test.yaml", "repro.yaml", test);
  return stem + ".test.yaml";
}

bool is_earlier_repro(const std::string& model) {
  const InRole only_a_look(FileRole::Exempt);
  std::error_code ignored;
  return fs::exists(model, ignored) &&
         read_file(model).view().find(model_name) != std::string::npos;
}

}  // namespace

void check_repro_folder(const std::string& folder) {
  std::error_code ignored;
  if (fs::exists(folder, ignored) && !fs::is_directory(folder, ignored))
    throw Error("--repro needs a folder, and this is a file").in_file(folder);
  const bool is_ours = is_earlier_repro(folder + "/repro.yaml");
  for (const char* name : {"repro.yaml", "repro.safetensors", "repro.test.yaml", "repro.data"}) {
    const fs::path path = fs::path(folder) / name;
    if (!is_ours && fs::exists(path, ignored))
      throw Error("--repro would replace '", name, "', which it did not write").in_file(folder);
    check_replaceable(path);
    for (const fs::path& file : fs::recursive_directory_iterator(path, ignored))
      check_replaceable(file);
  }
}

Repro write_repro(const Side& candidate, const Divergence& divergence, const std::string& folder) {
  check_repro_folder(folder);  // Again, now that all inputs have been read.
  const InRole own_files(FileRole::Exempt);
  Repro repro{};
  for (const Extract& extract : divergence.extracts) {
    const TestSuite suite = read_suite(write_extract(candidate, extract, folder));
    repro = {suite.path,
             !SuiteRunner(suite, candidate.context, candidate.options).run(0).news.empty()};
    if (repro.fails) break;
  }
  return repro;
}

}  // namespace tsrun
