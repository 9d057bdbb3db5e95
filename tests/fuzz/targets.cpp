#include "tests/fuzz/targets.h"

#include <array>
#include <fstream>
#include <numeric>

#include "core/abort.h"
#include "core/memory.h"
#include "core/memory_limit.h"
#include "formats/graphdef/reader.h"
#include "formats/native/reader.h"
#include "formats/onnx/reader.h"
#include "formats/other_files.h"
#include "frontend/check.h"
#include "io/checkpoints/saver.h"
#include "io/confinement.h"
#include "io/sound/sound.h"
#include "io/tensors/archive.h"
#include "io/tensors/data_file.h"
#include "io/tensors/tensor_text.h"
#include "io/text/encoding.h"
#include "io/tokenizer/tokenizer.h"
#include "runtime/session.h"
#include "schedule/work.h"
#include "tools/batch/stream.h"
#include "tools/test/cases.h"

namespace tsrun::fuzz {
namespace {

/// With no room to spare, so that AddressSanitizer sees a read past the end.
Bytes exact_copy(std::string_view input) {
  Bytes bytes{allocate_bytes(input.size()), input.size()};
  std::ranges::copy(input, reinterpret_cast<char*>(bytes.data.get()));
  return bytes;
}

std::string saved_as(const std::string& path, std::string_view input) {
  std::ofstream(path, std::ios::binary) << input;
  return path;
}

/// The report of the errors. Throws for one that admits a fault.
std::string report_of(const std::vector<Error>& errors) {
  std::string report;
  for (const Error& error : errors) {
    if (error.message().starts_with("internal error")) throw std::logic_error(error.message());
    report += error.render();
  }
  return report;
}

/// For a step whose refusal should not keep the input from the next one.
template <class Step>
void attempt(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    report_of(errors_in(error));
  }
}

/// Touches the elements, as showing a result does.
void print(const Tensor& tensor) {
  constexpr std::int64_t most_in_full = 1000;
  to_text(tensor);
  if (tensor.count() <= most_in_full) to_json({{"result", tensor}});
}

/// One thread, so that a finding repeats; and no OpenCL, whatever devices a model names.
Context& host_only() {
  static Context context(
      {.threads = 1}, [](const DeviceOptions&) { return std::vector<std::unique_ptr<Device>>(); });
  return context;
}

/// A small model may rightly ask for years of work, which only a signal could end.
void refuse_long_work(const Program& program) {
  constexpr double most_flops = 1e7;
  if (cost_of(program, program.usual).flops > most_flops)
    throw Abort(Abort::Cause::Time, Error("too much work for fuzzing"));
}

void check(const Model& model, const Assumptions& known) {
  report_of(check_graph(model.graph, known, [](Program part) {
    refuse_long_work(part);
    return run_on_host(std::move(part), host_only())[0];
  }));
  if (!model.tests) return;
  for (const Doc& test : one_or_many(*model.tests)) read_case(test);
}

void check_and_run(const Model& model, std::vector<Feed> feeds = {}) {
  const Graph& graph = model.graph;
  Session session(graph, host_only(),
                  {.placement = {"cpu"},
                   .print = [](std::string_view) {},
                   .on_new_plan = [](const Plan& plan) { refuse_long_work(plan.program()); }});
  attempt([&] { check(model, {session.types_of(feeds)}); });
  if (!model.problems.empty()) throw ErrorList(model.problems);

  DimensionSizes sizes = {{"", 2}};
  for (const std::string& name : dimension_names(graph)) sizes[name] = 3;
  for (Feed& feed : random_feeds(graph, feeds, sizes, 1)) feeds.push_back(std::move(feed));
  for (const NamedTensor& result : session.run(feeds, default_fetches(graph))) print(result.tensor);
}

/// The elements count up from 0.
Feed counting(std::string name, DType dtype, const Shape& shape) {
  std::vector<std::int64_t> numbers(element_count(shape));
  std::iota(numbers.begin(), numbers.end(), 0);
  return {std::move(name), {convert(Tensor::of(shape, numbers), dtype)}};
}

void use_expression(std::string_view input, const std::string& folder) {
  // The names are those of the examples in tests/ops, which are the seeds.
  static const std::vector<Feed> feeds = {
      counting("m", DType::Float32, {2, 3}),
      counting("x", DType::Float64, {2, 3}),
      counting("y", DType::Float64, {2, 3}),
      counting("s", DType::Float64, {}),
      counting("cube", DType::Int32, {2, 2, 3}),
      counting("line", DType::Float32, {1, 5, 1}),
      counting("image", DType::Float32, {1, 3, 3, 1}),
      counting("empty", DType::Float32, {0, 3}),
      {"words", {Tensor::of_strings({2}, {"one", ""})}},
  };
  const SourcePtr source = make_source(folder + "/expression", std::string(input));
  check_and_run(read_expression_model(source, feeds), feeds);
}

/// tsrun's own and tensor_stream's, and GraphDef as text: the content tells which.
void use_text_model(std::string_view input, const std::string& folder) {
  const Bytes bytes = exact_copy(input);
  if (const std::optional<Error> other = identify_other_file(bytes.view())) throw Error(*other);
  check_and_run(read_model(decode_source(folder + "/model", bytes.view())));
}

void use_protobuf_text(std::string_view input, const std::string& folder) {
  const SourcePtr source = make_source(folder + "/model.pbtxt", std::string(input));
  check_and_run(is_text_graphdef(input) ? read_model(source) : read_text_graphdef(source));
}

void use_graphdef(std::string_view input, const std::string& folder) {
  const Bytes bytes = exact_copy(input);
  if (!is_binary_graphdef(bytes.view())) throw Error("this is no GraphDef");
  check_and_run(read_binary_graphdef(bytes, folder + "/model.pb"));
}

void use_onnx(std::string_view input, const std::string& folder) {
  const Bytes bytes = exact_copy(input);
  if (!is_onnx_model(bytes.view())) throw Error("this is no ONNX model");
  check_and_run(read_onnx_model(bytes, folder + "/model.onnx"));
}

void use_gem_checkpoint(const std::string& path) {
  for (const tensor_stream::SavedVariable& variable : tensor_stream::read_checkpoint(path)) {
    for (const DType dtype : all_dtypes) attempt([&] { print(variable.load(dtype)); });
  }
}

void use_tensor_file(std::string_view input, const std::string& folder) {
  const Bytes bytes = exact_copy(input);
  if (tensor_stream::is_checkpoint(bytes.view()))
    return use_gem_checkpoint(saved_as(folder + "/model.ckpt", input));
  for (const NamedLiteral& stored : decode_tensors(bytes, folder + "/tensors")) {
    attempt([&] { convert(stored.literal, all_dtypes[input.size() % all_dtypes.size()]); });
    print(settle(stored.literal));
  }
}

void use_shard_index(std::string_view input, const std::string& folder) {
  write_tensors(folder + "/one.safetensors",
                {{"a", Tensor::scalar(1.0F)}, {"b", Tensor::scalar(2)}});
  for (const StoredTensor& stored : open_archive(saved_as(folder + "/model.index.json", input)))
    print(settle(stored.load()));
}

/// A first line "@SELECTION" is not part of the file, but picks its columns.
void use_csv(std::string_view input, const std::string& folder) {
  std::string selection;
  if (const std::size_t end = input.find('\n'); input.starts_with('@') && end < input.size()) {
    selection = input.substr(1, end - 1);
    input.remove_prefix(end + 1);
  }
  const std::string path = saved_as(folder + "/table.csv", input);
  const DType dtype = all_dtypes[input.size() % all_dtypes.size()];
  const DeclaredType features{dtype, std::vector<Dimension>(2)};
  const DeclaredType label{DType::Float32, std::vector<Dimension>(1)};
  std::vector<ColumnRequest> requests = {{"x", selection, dtype, &features}, {"b", "", {}, &label}};
  attempt([&] {
    const DataFile table(path, {.has_totals = true, .keeps_empty_rows = true});
    requests[0].trained_on = table.columns(requests, {"x", "b"})[0].headings;
    print(table.columns(requests, {"x", "b"})[0].literal.tensor);
  });
  // Under another name, the contents must show that it is a table.
  attempt(
      [&] { print(DataFile(saved_as(folder + "/table.txt", input)).tensor({}, dtype).tensor); });
  print(settle(read_tensor(path, selection)));
}

void stream_through(const Graph& graph, const batch::SourceOptions& from, batch::RowWriter& writer,
                    bool keeps_going) {
  const std::vector<Fetch> fetches = default_fetches(graph);
  const batch::RowInputs inputs(graph, {}, fetches);
  Session session(graph, host_only(), {.placement = {"cpu"}});
  batch::Runner runner(session, {}, fetches, 0);
  batch::stream_rows(
      *batch::open_rows(inputs, from), runner, writer,
      {.window = {.keeps_going = keeps_going},
       .write = [](std::string_view) {},
       .is_model_error = [](const Error&) { return false; },
       .on_skip = [](const Error& error, const batch::Totals&) { report_of({error}); },
       .on_progress = [](const batch::Totals&, std::optional<double>) {}});
}

/// The rows of `tsrun batch`, as JSON Lines or as a table: the content tells which.
void use_rows(std::string_view input, const std::string& folder) {
  static const Model one_input = read_model(make_source("one", R"(
inputs: {x: 'float32[N, M]'}
nodes: {y: x}
)"));
  static const Model many_inputs = read_model(make_source("many", R"(
inputs:
  x: {type: 'float64[N, 2]', default: [[1, 2]]}
  a: {type: 'int8[N]', default: [1]}
  b: {type: 'bool[]', default: true}
  name: {type: 'string[N]', default: [one]}
nodes: {x_out: x, a_out: a, b_out: b, name_out: name}
)"));
  batch::SourceOptions from{.path = saved_as(folder + "/rows", input),
                            .warn = [](const std::string&, const std::string&) {}};
  attempt([&] {
    stream_through(one_input.graph, from, *batch::table_writer({}, {.has_errors = true}), true);
  });
  if (input.find("id") != std::string_view::npos) from.kept = {"id"};
  stream_through(many_inputs.graph, from, *batch::json_writer(from.kept), false);
}

void use_parquet(std::string_view input, const std::string& folder) {
  static const Model model = read_model(make_source("model", R"(
inputs: {x: 'float32[N, M]'}
nodes: {result: x}
)"));
  const std::string path = saved_as(folder + "/rows.parquet", input);
  const DType dtype = all_dtypes[input.size() % all_dtypes.size()];
  for (const char* selection : {"", "1", "2"})
    attempt([&] { print(DataFile(path).tensor(selection, dtype).tensor); });
  attempt([&] { print(settle(read_tensor(path, "1"))); });
  const batch::RowInputs inputs(model.graph, {}, default_fetches(model.graph));
  const batch::SourceOptions from{.path = path,
                                  .picks = {{inputs.only(), "1"}},
                                  .keeps_all_but = std::vector<std::string>(),
                                  .warn = [](const std::string&, const std::string&) {}};
  const auto source = batch::open_rows(inputs, from);
  // A few bytes may rightly stand for billions of rows.
  batch::Row row;
  for (int left = 1000; left > 0 && source->next(); --left) attempt([&] { source->read(row); });
}

/// The file is also the text, which so holds the tokens that it names.
void use_tokenizer(std::string_view input, const std::string& /*folder*/) {
  const Bytes bytes = exact_copy(input);
  const Tokenizer tokenizer(bytes.view());
  const Tokens tokens =
      tokenizer.encode(" \u00c9a\u0301\u4e2d <mask>\n", bytes.view(), {.max_length = 500});
  if (!is_utf8(tokenizer.decode(Ints(tokens.ids.begin(), tokens.ids.end()), false)))
    throw std::logic_error("the decoded text is not UTF-8");
}

void use_sound(std::string_view input, const std::string& /*folder*/) {
  const Bytes bytes = exact_copy(input);
  attempt([&] { encode_wav(decode_sound(bytes.view()), 8000); });
  print(decode_sound(bytes.view(), 16000, 1));
}

constexpr std::array<Target, 12> targets = {{
    {"expression", Syntax::Text, use_expression},
    {"model", Syntax::Text, use_text_model},
    {"protobuf_text", Syntax::Text, use_protobuf_text},
    {"graphdef", Syntax::Protobuf, use_graphdef},
    {"onnx", Syntax::Protobuf, use_onnx},
    {"tensor_file", Syntax::Binary, use_tensor_file},
    {"shard_index", Syntax::Text, use_shard_index},
    {"csv", Syntax::Text, use_csv},
    {"rows", Syntax::Text, use_rows},
    {"parquet", Syntax::Binary, use_parquet},
    {"tokenizer", Syntax::Text, use_tokenizer},
    {"sound", Syntax::Binary, use_sound},
}};

}  // namespace

std::span<const Target> all_targets() { return targets; }

std::string try_input(const Target& target, std::string_view input, const std::string& folder) {
  const Confinement confinement({.root = folder});
  const MemoryLimit memory(allocated_bytes() + (std::size_t{16} << 20));
  try {
    target.use(input, folder);
    return {};
  } catch (const Error& error) {
    return report_of(errors_in(error));
  } catch (const Abort& abort) {
    return report_of({abort.error()});
  }
}

}  // namespace tsrun::fuzz
