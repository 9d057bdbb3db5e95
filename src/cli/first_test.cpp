#include "cli/first_test.h"

#include <cmath>
#include <filesystem>

#include "cli/setup.h"
#include "formats/model.h"
#include "frontend/analysis.h"
#include "io/file.h"
#include "io/tensors/tensor_text.h"
#include "tools/test/compare.h"
#include "tools/test/discovery.h"
#include "tools/test/new_test.h"
#include "tools/test/test_feeds.h"

namespace tsrun::cli {
namespace {

namespace fs = std::filesystem;

/// Models in several formats may share a stem.
fs::path free_test_path(const fs::path& model) {
  if (const std::vector<std::string> own = test_files_of(model); !own.empty()) {
    throw Error("the model has this test file already, but no case in it can be read")
        .in_file(own[0])
        .hint("add one there, or delete the file to have it written anew");
  }
  const std::string extension = lower_case(model.extension().string());
  const char* ending = extension == ".yaml" || extension == ".yml" ? ".test.yaml" : ".test.json";
  for (fs::path path :
       {fs::path(model).replace_extension(ending), fs::path(model.string() + ending)}) {
    if (std::error_code ignored; !fs::exists(path, ignored)) return path;
  }
  throw Error("the name for the model's test file is taken").in_file(model.string() + ending);
}

/// In the dtypes that they are run in, and without those that the case does not need.
std::vector<NamedTensor> needed_feeds(const Graph& graph, const std::vector<Feed>& feeds,
                                      const NewCase& test) {
  std::vector<Port> wanted;
  wanted.reserve(test.expect.size() + test.run.size());
  for (const NamedTensor& result : test.expect)
    wanted.push_back(port_of_fetch(graph, {result.name}));
  for (const std::string& node : test.run) wanted.push_back(port_of_fetch(graph, {node}));
  const std::vector<bool> is_needed = find_needed_nodes(graph, wanted);
  std::vector<NamedTensor> tensors;
  for (const Feed& feed : feeds) {
    const NodeId id = port_of_feed(graph, feed).node;
    const auto* input = graph[id].as<Node::Input>();
    std::erase_if(tensors, [&](const NamedTensor& earlier) { return earlier.name == feed.name; });
    // An input may be there only to bind a dimension.
    if (!is_needed[id] && dimension_names(graph).empty()) continue;
    const bool takes_bytes =
        input != nullptr && input->type.dtype == DType::String && feed.literal.encoded;
    tensors.push_back(
        {feed.name, takes_bytes
                        ? *feed.literal.encoded
                        : convert(feed.literal, input != nullptr ? input->type.dtype
                                                                 : default_dtype(feed.literal))});
  }
  return tensors;
}

/// If all floats are so small that the default atol would let almost anything pass: one that suits.
std::optional<double> atol_for_tiny(const std::vector<NamedTensor>& results) {
  std::optional<double> atol;
  for (const auto& [name, tensor] : results) {
    if (!is_float(tensor.dtype())) continue;
    const Tolerance usual = Tolerance::default_for(tensor.dtype());
    const double largest = largest_magnitude(tensor);
    if (largest > 10 * usual.atol) return std::nullopt;
    if (largest > 0) atol = std::max(atol.value_or(0), largest * usual.rtol);
  }
  return atol;
}

}  // namespace

std::string write_first_test(const std::string& model_path, Options options,
                             const Console& console) {
  const fs::path model = model_path.substr(0, model_path.find_last_not_of('/') + 1);
  const Graph graph = require_valid(read_model(model_path)).graph;
  const fs::path path = free_test_path(model);
  std::vector<Feed> feeds = read_feeds(options, &graph);
  NewCase test{.name = feeds.empty() && !graph.inputs().empty() ? "random feeds" : "first case",
               .run = options.run_first};
  options.random_feeds = false;
  complete_feeds(options, graph, feeds);
  Context context(device_options(options, console));
  feeds =
      TestFeeds({graph, context, session_options(options, console), feeds,
                 read_dimensions(options, graph), options.run_first, fetches_of(options, graph)})
          .draw();
  test.expect =
      Evaluation(graph, feeds, options, context, session_options(options, console)).complete();
  if (test.expect.empty())
    throw Error("the model's outputs have no value")
        .in_file(model_path)
        .hint("name what to record with -f");
  require_recordable(test.expect);
  if (shows_nothing(test.expect))
    throw Error("the model's outputs are empty").in_file(model_path).hint("give feeds with -i");
  if (const std::optional<double> atol = atol_for_tiny(test.expect))
    test.settings.emplace_back("atol", significant(*atol, 1));
  test.feeds = needed_feeds(graph, feeds, test);
  if (options.seed) test.settings.emplace_back("seed", cat(*options.seed));
  if (!options.restore.empty()) {
    const std::string relative = fs::proximate(options.restore, fs::absolute(path).parent_path());
    beside(path, relative);  // Throws if the case could not read it.
    test.settings.emplace_back("restore", json_string(relative));
  }
  write_test_file(path, model.filename(), test);
  return path;
}

}  // namespace tsrun::cli
