#include <CLI/CLI.hpp>
#include <filesystem>

#include "cli/command.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "formats/export/freeze.h"
#include "formats/graphdef/writer.h"
#include "formats/native/node_forms.h"
#include "formats/native/writer.h"
#include "formats/onnx/writer.h"
#include "formats/precision/precision.h"
#include "frontend/analysis.h"
#include "io/checkpoints/saver.h"
#include "io/document/comments.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/tensors/data_file.h"

namespace tsrun::cli {
namespace {

struct ConvertArguments : Options {
  std::vector<std::string> inputs;
  bool freeze = false;
  std::string quantize;
  std::string dtype;
  bool round_activations = false;
  std::vector<std::string> excluded;

  std::optional<WeightStorage> precision() const {
    const std::optional<DType> stored = dtype_named(quantize + dtype);
    return stored ? std::optional(WeightStorage{*stored, round_activations, excluded})
                  : std::nullopt;
  }
};

namespace fs = std::filesystem;

template <class Read>
bool can_read(const std::string& path, const Read& read) {
  // A pipe cannot be read twice.
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  try {
    read(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// For each NAME=TYPE, that node becomes an input.
void cut_at_inputs(Graph& graph, const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.rfind('=');
    if (equals == std::string::npos)
      throw Error("--input takes NAME=TYPE, as in 'ids=int64[N, L]', not '", argument, "'");
    const Port port = port_of_fetch(graph, {argument.substr(0, equals)});
    if (port.result != Port::whole || graph[port.node].as<Node::Variable>() != nullptr) {
      throw Error("'", argument.substr(0, equals), "' cannot become an input: it is ",
                  port.result != Port::whole ? "one of a node's results" : "a variable");
    }
    graph.make_input(
        port.node, read_type(parse_document(make_source("<input>", argument.substr(equals + 1)))));
  }
}

class Conversion {
 public:
  Conversion(const ConvertArguments& options, const Console& console)
      : options_(options),
        console_(console),
        in_(options.arguments[0]),
        out_(options.arguments[1]) {}

  void run() const {
    if (!is_in_place()) reserve_output("convert", out_);
    if (has_extension(out_, {".npy", ".npz", ".safetensors", ".csv", ".png"}))
      return convert_tensors();
    if (out_ != "-" && !has_extension(out_, {".yaml", ".yml", ".json", ".onnx", ".pbtxt"})) {
      throw Error("cannot tell which format to write from the name '", out_, "'")
          .hint("models go to .yaml, .json, .onnx or .pbtxt; ", tensor_formats);
    }
    std::optional<Model> model;
    try {
      model = read_model(in_);
    } catch (Error& error) {
      if (!can_read(in_, [](const std::string& path) { DataFile(path).members(); })) throw;
      // JSON serves both models and tensors.
      if (has_extension(out_, {".json"})) return convert_tensors();
      error.hint(tensor_formats);
      throw;
    }
    if (is_in_place()) return convert_in_place(require_valid(std::move(*model)));
    convert_model(require_valid(std::move(*model)));
  }

 private:
  static constexpr std::string_view tensor_formats =
      "tensors go to .json, .csv, .npy, .npz, .safetensors or .png";

  bool is_in_place() const { return out_ != "-" && is_same_file(in_, out_); }

  Error would_lose_input() const {
    return Error("the result keeps only a part of '", in_, "', and so may not replace it")
        .hint("write it under another name");
  }

  /// It is already in the format, so it is only laid out anew, and only if that loses nothing.
  void convert_in_place(Model model) const {
    const Graph& graph = model.graph;
    if (!graph.format.empty() || graph.is_from_gem || has_extension(out_, {".onnx", ".pbtxt"}) ||
        options_.freeze || options_.precision() || !options_.fetches.empty() ||
        !options_.inputs.empty() || sets_variables(graph) || options_.seed)
      throw would_lose_input();
    const Doc text = parse_document(read_source(in_));
    if (count_files_read() > 1 || has_comments(text) || text.find("$schema") != nullptr) {
      return console_.err(
          cat("tsrun: note: '", printable(in_),
              "' is left as it is, to keep its comments and the files that it names\n"));
    }
    std::vector<bool> kept(graph.size(), true);
    const InRole loses_nothing(FileRole::Exempt);
    write_native_model(std::move(model), std::move(kept), out_, weights_path());
  }

  /// Those that --fetch leaves out have only their names.
  std::vector<NamedLiteral> read_input_tensors() const {
    try {
      std::vector<NamedLiteral> tensors;
      for (const StoredTensor& stored : DataFile(in_, options_.tables).members()) {
        const std::string name = stored.key.value_or(bare_name(in_));
        const bool is_wanted =
            options_.fetches.empty() || std::ranges::count(options_.fetches, name) > 0;
        tensors.push_back({name, is_wanted ? stored.load() : Literal()});
      }
      return tensors;
    } catch (const Error&) {
      if (can_read(in_, tensor_stream::read_checkpoint)) {
        throw Error("a checkpoint of tensor_stream states no dtypes, so it needs its model")
            .in_file(in_)
            .hint("write `tsrun run MODEL --restore ", in_, " --save ", out_, "`");
      }
      if (!can_read(in_, [](const std::string& path) { read_model(path); })) throw;
      throw Error("this is a model, but '", out_, "' names a file of tensors")
          .in_file(in_)
          .hint("`tsrun run` writes results with -o, and variables with --save");
    }
  }

  Tensor in_wanted_dtype(const std::string& name, const Tensor& tensor) const {
    if (!options_.precision() || !is_float(tensor.dtype())) return tensor;
    if (const std::optional<Tensor> rounded = rounded_to(tensor, options_.precision()->dtype))
      return *rounded;
    throw Error("the tensor '", name, "' has numbers that are too large for ", options_.dtype)
        .in_file(in_);
  }

  void convert_tensors() const {
    if (!options_.quantize.empty())
      throw Error("--quantize needs a model, which tells how each tensor is used")
          .hint("--dtype changes a file of tensors");
    const std::vector<std::string>& wanted = options_.fetches;
    std::vector<NamedTensor> tensors;
    std::vector<std::string> names;
    for (const NamedLiteral& entry : read_input_tensors()) {
      names.push_back(entry.name);
      if (wanted.empty() || std::ranges::count(wanted, entry.name) > 0)
        tensors.push_back({entry.name, in_wanted_dtype(entry.name, settle(entry.literal))});
    }
    for (const std::string& name : wanted) {
      if (std::ranges::count(names, name) > 0) continue;
      throw Error("the file has no tensor '", name, "'")
          .in_file(in_)
          .hint(suggestion(name, names, "its keys are"));
    }
    if (is_in_place() && (tensors.size() < names.size() || options_.precision()))
      throw would_lose_input();
    // Writing a file over itself could only lose something, such as a header or metadata.
    if (!is_in_place()) write_tensors(out_, tensors);
  }

  /// The variables as they are after --restore and --run. Those that are not `needed` are left out,
  /// so a checkpoint may lack them.
  VariableValues values_of_variables(Graph graph, const std::vector<bool>& needed,
                                     const std::vector<Feed>& feeds) const {
    std::vector<Port> steps;
    for (const std::string& node : options_.run_first)
      steps.push_back(port_of_fetch(graph, {node}));
    const std::vector<bool> is_run = find_needed_nodes(graph, steps);
    std::vector<bool> is_used(graph.variables.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
      const auto* variable = graph[id].as<Node::Variable>();
      if (variable != nullptr && (needed[id] || is_run[id])) is_used[variable->index] = true;
    }
    for (std::size_t i = 0; Variable & variable : graph.variables)
      variable.starts_unset = !is_used[i++] || variable.starts_unset;

    Context context;
    SessionOptions settings = session_options(options_, console_);
    settings.placement.device = "cpu";
    Session session(graph, context, std::move(settings));
    for (const std::string& node : options_.run_first) session.run(feeds, {{node}});
    VariableValues values;
    for (auto& [name, tensor] : session.variables(feeds)) values[name] = std::move(tensor);
    return values;
  }

  bool sets_variables(const Graph& graph) const {
    return !options_.restore.empty() || !graph.checkpoint.empty() || !options_.run_first.empty();
  }

  void freeze_for(Graph& graph, const std::vector<Port>& outputs,
                  const std::vector<Feed>& feeds) const {
    if (outputs.empty()) throw Error("the model has no outputs").hint("name what to keep with -f");
    const VariableValues values =
        values_of_variables(graph, find_needed_nodes(graph, outputs), feeds);
    freeze(graph, values, outputs);
    if (values.empty() || sets_variables(graph)) return;
    warn("the variables are frozen at their initial values; --restore loads trained ones");
  }

  /// With the model's whole name, so that it replaces neither a checkpoint nor another model's
  /// weights. It is numbered if the command reads that file even so.
  std::string weights_path() const {
    if (out_ == "-") return "";
    std::string path = out_ + ".safetensors";
    std::error_code ignored;
    // A model that stays in place has no weights yet, so a file of that name is another's.
    for (int number = 2; is_in_place() ? fs::exists(path, ignored) : has_read(path); ++number)
      path = cat(out_, ".", number, ".safetensors");
    return path;
  }

  /// Runs a step that lowers the model. --dim cannot reach an input without a rank, or a size
  /// without a name. Feeds can.
  template <class Step>
  auto with_shapes(Graph& graph, const std::vector<Feed>& feeds, const Step& step) const {
    const ExportOptions settings{.dimensions = read_dimensions(options_, graph)};
    try {
      return step(settings);
    } catch (const Error&) {
      const std::vector<std::string> fixed = take_shapes(graph, feeds);
      if (fixed.empty()) throw;
      auto result = step(settings);
      warn(cat("the result takes only the shapes that were fed for ", join_some(fixed)));
      return result;
    }
  }

  void warn(const std::string& text) const {
    console_.err(cat("tsrun: warning: ", printable(text), "\n"));
  }

  void store_weights(Graph& graph, const std::vector<Feed>& feeds,
                     const WeightStorage& precision) const {
    const auto change = [&](const ExportOptions& settings) {
      return change_precision(graph, precision, settings);
    };
    if (!with_shapes(graph, feeds, change))
      warn(cat("the model has no weights to store as ", precision.dtype));
  }

  void write_exported(Graph& graph, const std::vector<Feed>& feeds) const {
    const Exported result = with_shapes(graph, feeds, [&](const ExportOptions& settings) {
      return has_extension(out_, {".onnx"}) ? to_onnx(graph, settings)
                                            : to_graphdef_text(graph, settings);
    });
    write_file(out_, {result.bytes});
    for (const std::string& warning : result.warnings) warn(warning);
  }

  void convert_model(Model model) const {
    Graph& graph = model.graph;
    const bool exports = has_extension(out_, {".onnx", ".pbtxt"});
    const bool freezes = options_.freeze || exports || options_.precision();
    const bool prunes = freezes || !options_.fetches.empty() || !options_.inputs.empty();
    cut_at_inputs(graph, options_.inputs);
    // The cases may no longer hold.
    if (prunes || sets_variables(graph) || options_.seed) model.tests.reset();
    graph.seed = options_.seed.value_or(graph.seed);
    if (!options_.fetches.empty()) graph.outputs = options_.fetches;
    std::vector<Port> outputs;
    outputs.reserve(graph.outputs.size());
    for (const std::string& name : graph.outputs) outputs.push_back(port_of_fetch(graph, {name}));
    const auto find_kept = [&] {
      return prunes ? find_needed_nodes(graph, outputs) : std::vector<bool>(graph.size(), true);
    };

    const std::vector<Feed> feeds = read_feeds(options_, &graph);
    if (freezes) {
      freeze_for(graph, outputs, feeds);
    } else if (sets_variables(graph)) {
      start_from(graph, values_of_variables(graph, find_kept(), feeds));
    }
    if (const std::optional<WeightStorage> precision = options_.precision())
      store_weights(graph, feeds, *precision);
    if (exports) return write_exported(graph, feeds);
    std::vector<bool> kept = find_kept();
    write_native_model(std::move(model), std::move(kept), out_, weights_path());
  }

  const ConvertArguments& options_;
  const Console& console_;
  const std::string& in_;
  const std::string& out_;
};

int convert(const ConvertArguments& options, const Console& console) {
  if (options.arguments.size() != 2)
    throw Error("convert needs two files: what to read, and what to write");
  Conversion(options, console).run();
  return exit_code::success;
}

void declare_convert(CLI::App& app, ConvertArguments& o) {
  app.add_option("FILES", o.arguments,
                 "What to read, and what to write; - is YAML on standard output")
      ->type_name("IN OUT");
  add_repeatable(app, "-f,--fetch", o.fetches, "NAME", "Keep only this, and what it needs");
  add_repeatable(app, "--input", o.inputs, "NAME=TYPE",
                 "Make this node an input, and drop what comes before it");
  app.add_flag("--freeze", o.freeze, "Turn variables into constants, and drop what is not needed");
  CLI::Option* quantize =
      app.add_option("--quantize", o.quantize, "Store the weights as integers with scales")
          ->check(CLI::IsMember({"int8", "int4"}).description(""))
          ->type_name("int8|int4");
  app.add_flag("--round-activations", o.round_activations,
               "Let the quantised products round their inputs to 8 bits, which is faster")
      ->needs(quantize);
  add_repeatable(app, "--exclude", o.excluded, "NODE",
                 "Leave the weights of these nodes unquantised; * is any text")
      ->needs(quantize);
  app.add_option("--dtype", o.dtype, "Store the weights as these floats")
      ->check(CLI::IsMember({"float16", "bfloat16", "float32"}).description(""))
      ->type_name("float16|bfloat16|float32")
      ->excludes(quantize);
  add_checkpoint_options(app, o, false);
  add_repeatable(app, "--run", o.run_first, "NODE",
                 "A node to execute first, such as an initialiser");
  app.add_option("--seed", o.seed, "Replaces the model's seed")->type_name("N");
  add_feed_options(app, o);
}

}  // namespace

constinit const Command convert_command = {
    "convert", "Write a model or a tensor file in another format", "two files",
    "  tsrun convert models/mlp.yaml mlp.onnx\n"
    "  tsrun convert mlp.onnx mlp.yaml\n"
    "  tsrun convert mlp.onnx small.onnx --quantize int8\n"
    "  tsrun convert models/linear_regression.yaml frozen.json --freeze -f prediction\n"
    "  tsrun convert models/patterns.npy patterns.safetensors",
    [](CLI::App& app) { return invocation<ConvertArguments>(app, declare_convert, convert); }};

}  // namespace tsrun::cli
