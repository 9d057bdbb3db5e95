// Each limit of tsrun-limits(7), met by the program itself under caps on memory and time.

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/sanitizers.h"

using namespace tsrun;

namespace {

/// `line(i)` for each i from 1 to `last`.
template <class Line>
std::string lines_to(int last, const Line& line) {
  std::string all;
  for (int i = 1; i <= last; ++i) all += line(i) + "\n";
  return all;
}

void check_ends(const TempDir& folder, const std::string& command, int code, std::string_view why) {
  const Outcome outcome = capped_shell(folder.path(), command);
  INFO(command);
  CHECK(outcome.code == code);
  check_contains(outcome.out + outcome.err.substr(0, 4000), why);
}

void check_model_ends(const std::string& model, int code, std::string_view why) {
  const TempDir folder;
  folder.write("model", model);
  check_ends(folder, "tsrun ./model", code, why);
}

void check_refuses(const std::string& model, std::string_view why) {
  check_model_ends(model, 2, why);
}

void check_runs(const std::string& model, std::string_view result) {
  check_model_ends(model, 0, result);
}

const std::string endless_loop = R"(
functions:
  always(n): n == n
  next(n): n + 1
nodes:
  spin: while(always, next, [0])
)";

}  // namespace

TEST_CASE("text that nests too deeply is refused") {
  check_refuses("nodes: " + repeated("[", 100'000), "the limit is 256 levels");
  check_refuses(repeated(R"({"nodes": )", 100'000), "the limit is 256 levels");
  check_refuses(cat("nodes: {y: '", repeated("(", 100'000), "'}"), "nested more than 200 deep");
  check_refuses("node { name: 'a' op: 'Const' " + repeated("attr { ", 100'000),
                "nested more than 100 deep");
}

TEST_CASE("YAML aliases that multiply are refused") {
  const auto tenfold = [](int i) {
    return cat("  a", i, ": &a", i, " [", repeated(cat("*a", i - 1, ", "), 10), "]");
  };
  check_refuses("nodes:\n  a0: &a0 1\n" + lines_to(20, tenfold), "the limit is 10000000");
}

TEST_CASE("calls that multiply or nest too deeply are refused") {
  const auto model = [](int levels, int calls) {
    const auto level = [&](int i) {
      return cat("  f", i, "(x): ", repeated(cat("f", i - 1, "("), calls), "x",
                 repeated(")", calls));
    };
    return cat("functions:\n  f0(x): x + 1\n", lines_to(levels, level), "nodes: {y: f", levels,
               "(0)}");
  };
  check_refuses(model(70, 2), "more than 5000000 nodes, which is the limit");
  check_refuses(model(20'000, 1), "calls are nested more than 1000 deep");
  check_runs(model(999, 1), "y: int32[] = 1\n");
}

TEST_CASE("a short model that makes too many primitives is refused" *
          doctest::skip(is_sanitized())) {
  const auto twice = [](int i) { return cat("  f", i, "(x): f", i - 1, "(f", i - 1, "(x))"); };
  check_refuses(
      cat("inputs: {x: {type: 'int32[N]', default: [", repeated("1, ", 999), "1]}}\n",
          "functions:\n  f0(x): stack(unstack(x))\n", lines_to(16, twice), "nodes: {y: f16(x)}"),
      "primitives, which is the limit for one of its length");
}

TEST_CASE("a limit is an error that a case may expect, and one file's business in a check") {
  const TempDir folder;
  folder.write("self.yaml", "imports: {a: self.yaml}\nnodes: {y: a()}");
  folder.write("self.test.yaml", "model: self.yaml\ncases: [{expect_error: nested more than 16}]");
  folder.write("sound.yaml", "nodes: {y: 1}");
  check_ends(folder, "tsrun test self.test.yaml", 0, "1 passed");
  check_ends(folder, "tsrun check self.yaml sound.yaml", 2, "sound.yaml: ok");
}

TEST_CASE("lists that calls wrap too deeply are refused") {
  const auto level = [](int i) {
    return cat("  f", i, "(x): f", i - 1, "(", repeated("[", 150), "x", repeated("]", 150), ")");
  };
  check_refuses("functions:\n  f0(x): x\n" + lines_to(900, level) + "nodes: {y: f900(0)}",
                "lists are nested more than 256 deep");
}

TEST_CASE("conditionals that nest too deeply are refused") {
  const auto level = [](int i) { return cat("  c", i, ": cond(true, c", i - 1, ", 0)"); };
  check_refuses("nodes:\n  c0: 1\n" + lines_to(5000, level), "nested more than 1000 deep");
}

// Under the sanitizers the stack has another size.
TEST_CASE("branches and loops that nest almost to the limit fit on the stack" *
          doctest::skip(is_sanitized())) {
  for (const auto& form : {std::pair("cond(x + k > 0, ", "(x), x)"),
                           {"case([[x + k < 0, x]], default=", "(x))"},
                           {"scan(", ", [x])[0]"},
                           {"while(is_zero, ", ", [x])"}}) {
    const auto level = [&](int i) {
      return cat("  f", i, "(x): ", form.first, "f", i - 1, form.second);
    };
    const TempDir folder;
    folder.write("model",
                 cat("inputs: {k: 'int32[]'}\nfunctions:\n  is_zero(x): x == 0\n  f0(x): x + 1\n",
                     lines_to(990, level), "nodes: {y: f990(0)}"));
    // The verifier would read each body again for every loop around it.
    check_ends(folder, "env -u TSRUN_VERIFY tsrun ./model -i k=1 -d cpu", 0, "y: int32[] = 1\n");
  }
}

TEST_CASE("a case with too many branches is refused") {
  const auto model = [](int branches) {
    return cat("inputs: {i: {type: 'int32[]', default: 3}}\nnodes:\n  y: switch_case(i, [",
               repeated("7, ", branches), "8])");
  };
  check_refuses(model(100'000), "more than 1000 branches, which is the limit");
  check_runs(model(1000), "y: int32[] = 7\n");
}

TEST_CASE("what is no tensor is held to the memory limit too" * doctest::skip(is_sanitized())) {
  const auto doubled = [](int i) { return cat("  f", i, "(x): f", i - 1, "([x, x])"); };
  const TempDir folder;
  folder.write("lists.yaml",
               "functions:\n  f0(x): x\n" + lines_to(60, doubled) + "nodes: {y: f60(0)}");
  check_ends(folder, "tsrun lists.yaml --memory-limit 300MiB", 3, "which --memory-limit sets");
}

TEST_CASE("functions of ONNX that nest too deeply are refused") {
  using namespace onnx;
  const std::string domain = field(NodeProto::domain, "ours");
  std::string file = onnx::model(17, field(GraphProto::initializer, tensor("x", {1})) +
                                         node("F0", {"x"}, "y", domain) + output("y"));
  for (int i = 0; i < 100; ++i) {
    file += field(ModelProto::functions,
                  field(FunctionProto::name, cat("F", i)) + field(FunctionProto::domain, "ours") +
                      field(FunctionProto::input, "a") + field(FunctionProto::output, "b") +
                      node(cat("F", i + 1), {"a"}, "b", domain, FunctionProto::node));
  }
  check_refuses(file, "nested more than 64 deep");
}

TEST_CASE("functions of TensorFlow that nest too deeply are refused") {
  const auto function = [](int i) {
    return cat("function { signature { name: 'f", i, "' output_arg { name: 'b' type: DT_FLOAT } } ",
               "node_def { name: 'inner' op: 'f", i + 1,
               "' } ret { key: 'b' value: 'inner:b:0' } }");
  };
  check_refuses(cat("node { name: 'y' op: 'f1' }\nlibrary {\n", lines_to(100, function), "}"),
                "nested more than 64 deep");
}

TEST_CASE("imports that nest or multiply are refused") {
  const TempDir folder;
  folder.write("self.yaml", "imports: {a: self.yaml, b: self.yaml}\nnodes: {y: a() + b()}");
  check_ends(folder, "tsrun self.yaml", 2, "imports are nested more than 16 deep");
  folder.write("m0.yaml", "nodes: {y: 1}");
  for (int level = 1; level <= 12; ++level) {
    const auto import = [&](int i) { return cat("  i", i, ": m", level - 1, ".yaml"); };
    folder.write(cat("m", level, ".yaml"),
                 cat("imports:\n", lines_to(9, import), "nodes: {y: i1()}"));
  }
  check_ends(folder, "tsrun m12.yaml", 2, "more than 1000 others, which is the limit");
}

TEST_CASE("shapes with too many axes, elements or parts are refused") {
  const auto check = [](const std::string& formula, std::string_view why) {
    check_refuses(cat("nodes: {y: '", formula, "'}"), why);
  };
  check("zeros(ones([65], int32))", "65 axes, and the limit is 64");
  check("zeros([4294967296, 4294967296])", "the limit is 2^56");
  check("tile(zeros([4294967296]), [4294967296])", "the limit is 2^56");
  check("pad([1], [[9223372036854775807, 9223372036854775807]])", "the limit is 2^56");
  check("unstack(zeros([2000000]))", "1000000");
  check("interpolate(zeros([1e9]), sizes=[1], method=linear, antialias=true)", "a factor of 16384");
  check("dynamic_partition([1], [0], 70000)", "from 1 to 65536");
}

TEST_CASE("data files that claim or unpack to too much are refused") {
  const TempDir folder;
  folder.write("make.py", R"(
import gzip, struct, zipfile
with zipfile.ZipFile("claims.npz", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("x.npy", b"x")
    archive.filelist[0].file_size = 9 << 30
open("bomb.npy.gz", "wb").write(gzip.compress(bytes(1 << 24)) * 400)
with open("header.safetensors", "wb") as file:
    file.write(struct.pack("<Q", 101_000_000) + b'{"')
    file.truncate(102_000_000)
open("line.csv", "w").write("1" * (70 << 20))
)");
  REQUIRE(capped_shell(folder.path(), "python3 make.py").code == 0);
  check_ends(folder, "tsrun eval x -i x=@claims.npz", 2, "more than the limit of 8");
  check_ends(folder, "tsrun eval x -i x=@header.safetensors", 2, "the limit is 100 MB");
  check_ends(folder, "tsrun eval x -i x=@line.csv", 2, "longer than the limit of 64");
  for (const char* file : {"bomb.npy.gz", "/dev/zero"}) {
    check_ends(folder, cat("tsrun eval x --memory-limit 100MiB -i x=@", file), 3,
               "which --memory-limit sets");
  }
}

TEST_CASE("text that is too long is refused") {
  const TempDir folder;
  // All but its start is a hole, which takes no room on the disk.
  folder.write("long.json", "[" + repeated("1, ", 1000));
  std::filesystem::resize_file(folder.path("long.json"), std::uintmax_t{1} << 32);
  // The cap counts the mapped file.
  for (const char* command : {"tsrun long.json", "tsrun eval x -i x=@long.json"})
    check_contains(capped_shell(folder.path(), command, 5).err, "the limit is 4 GiB");

  folder.write("model.yaml", "inputs: {x: 'int32[N]'}\nnodes: {y: x}");
  folder.write("rows.jsonl", R"({"x": 1})" + std::string(70 << 20, ' '));
  check_ends(folder, "tsrun batch model.yaml rows.jsonl", 2, "longer than the limit of 64");
}

TEST_CASE("tensor files that name one another without end are refused") {
  const TempDir folder;
  folder.write("self.yaml", "file: self.yaml");
  check_ends(folder, "tsrun eval x -i x=@self.yaml", 2, "too deeply (the limit is 16)");
}

TEST_CASE("a plan that does not fit is refused, with its largest tensors") {
  const TempDir folder;
  folder.write("model.yaml", R"(
inputs: {x: 'float32[N, 1]'}
nodes:
  outer: x @ transpose(x)
  half: cumsum(outer[::2])
  total: sum(half)
)");
  for (const std::string device : {"cpu", "opencl"}) {
    const std::string run = cat("tsrun model.yaml --random-feeds --memory-limit 2MiB -d ", device);
    check_ends(folder, run + " --dim N=1024", 3,
               "node 'outer' makes float32[1024, 1024], which takes 4");
    check_ends(folder, run + " --dim N=1024", 3, "which --memory-limit sets");
    check_ends(folder, run + " --dim N=256", 0, "total: float32[]");
  }
  check_ends(folder, "tsrun model.yaml --random-feeds --dim N=4000000 -d cpu", 3,
             "model.yaml:4:12: error: the run needs");
  check_ends(folder, "tsrun model.yaml --memory-limit lots", 2,
             "--memory-limit: 'lots' is no size");
}

TEST_CASE("plans that are only cached give up their memory to a new one") {
  const TempDir folder;
  folder.write("model.yaml",
               "inputs: {n: 'int32[]'}\nnodes: {y: 'sum(cumsum(ones([n], int32)) > 0)'}");
  folder.write("rows.jsonl", lines_to(8, [](int i) { return cat(R"({"n": 100000)", i, "}"); }));
  check_ends(folder, "tsrun batch model.yaml rows.jsonl --memory-limit 12MiB", 0, "1000008");
}

TEST_CASE("--timeout ends a loop that never does") {
  const TempDir folder;
  folder.write("model.yaml", endless_loop);
  for (const char* command : {"run", "bench", "show --values", "diff", "run -d opencl"})
    check_ends(folder, cat("tsrun ", command, " model.yaml --timeout 0.3"), 3,
               "time limit of 0.3 s");
  check_ends(folder, "tsrun model.yaml --timeout 1", 3,
             "model.yaml:6:9: error: node 'spin': it ran past");
  check_ends(folder, "tsrun eval 1+1 --timeout 100", 0, "2\n");
}

TEST_CASE("--timeout also ends a wait for input, and a single long kernel") {
  const TempDir folder;
  check_ends(folder, "mkfifo never && tsrun ./never --timeout 0.1", 3, "time limit of 0.1 s");
  check_ends(folder, "tsrun eval 'sum(sin(range(1e11)))' -d cpu --threads 1 --timeout 0.1", 3,
             "time limit");
}

TEST_CASE("a loop that is unrolled for ever is refused" * doctest::skip(is_sanitized())) {
  check_model_ends(R"(
functions:
  always(v): 'true'
  flip(v): cond(rank(v) == 1, zeros([1, 1]), zeros([1]))
nodes:
  y: while(always, flip, [zeros([1])])
)",
                   3, "at most 100000 trips");
}

TEST_CASE("the nodes of unrolled trips add up to the limit" * doctest::skip(is_sanitized())) {
  const auto twice = [](int i) { return cat("  f", i, "(x): f", i - 1, "(f", i - 1, "(x))"); };
  const TempDir folder;
  folder.write("model.yaml", "functions:\n  f0(x): x\n" + lines_to(6, twice) + R"(
  always(v): 'true'
  flip(v): cond(f6(rank(v)) == 1, zeros([1, 1]), zeros([1]))
nodes:
  y: while(always, flip, [zeros([1])])
)");
  const Outcome outcome = capped_shell(folder.path(), "tsrun model.yaml", 4);
  CHECK(outcome.code == 2);
  check_contains(outcome.err, "more than 5000000 nodes, which is the limit");
}

TEST_CASE("a chain of 200,000 nodes runs" * doctest::skip(is_sanitized())) {
  const auto link = [](int i) { return cat("  n", i, ": n", i - 1, " + ", i % 7); };
  const TempDir folder;
  folder.write("model.yaml", "inputs: {n0: 'int32[2]'}\nnodes:\n" + lines_to(200'000, link));
  check_ends(folder, "tsrun model.yaml -i 'n0=[0, 1]'", 0, "[599997, 599998]");
}

TEST_CASE("a chain of assignments to 20,000 variables fits in memory" *
          doctest::skip(is_sanitized())) {
  const auto variable = [](int i) { return cat("  v", i, ": 1"); };
  const auto link = [](int i) { return cat("  n", i, ": assign_add(v", i, ", n", i - 1, ")"); };
  check_runs(cat("variables:\n", lines_to(20'000, variable), "nodes:\n  n0: 0\n",
                 lines_to(20'000, link), "outputs: [n20000]"),
             "n20000: int32[] = 20000\n");
}

TEST_CASE("a tensor of more than 2^31 elements is indexed correctly") {
  const TempDir folder;
  // Each element is 100 * (row % 2) + column % 64.
  folder.write("model.yaml", R"(
inputs: {places: 'int64[3]'}
nodes:
  huge: cast(range(32769) % 2 * 100, uint8)[:, None] + cast(range(65537) % 64, uint8)
  picked: gather(reshape(huge, [-1]), places)
)");
  for (const char* device : {"cpu", "opencl"}) {
    const Outcome outcome = capped_shell(
        folder.path(),
        cat("tsrun model.yaml -i 'places=[65540, 2147483648, 2147581951]' -d ", device), 6);
    CHECK_MESSAGE(outcome.out == "picked: uint8[3] = [103, 101, 63]\n", outcome.err);
  }
}
