// Reports on large models: their width, the folding of layers, archives, and opened calls.

#include <algorithm>

#include "io/text/cutting.h"
#include "io/text/repeats.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/json.h"

using namespace tsrun;

namespace {

/// On a terminal of that width, or with 0 on none.
std::string report(std::vector<std::string> arguments, int columns = 0) {
  std::string text;
  const auto print = [&](std::string_view more) { text += more; };
  const cli::Console console{
      .out = print, .err = print, .err_columns = columns, .out_columns = columns};
  REQUIRE_MESSAGE(cli::run_command_line(std::move(arguments), console) == 0, text);
  return text;
}

std::size_t widest_line(const std::string& text) {
  std::size_t widest = 0;
  for (const std::string& line : split(text, '\n'))
    widest = std::max(widest, character_count(line));
  return widest;
}

std::int64_t lines_with(const std::string& text, std::string_view piece) {
  return std::ranges::count_if(split(text, '\n'), [&](const std::string& line) {
    return line.find(piece) != std::string::npos;
  });
}

/// Thirty products, each with a name of its own. They are all alike unless they `widen`.
std::string thirty_layers(bool widen) {
  std::string text = "inputs:\n  x: float32[8, 8]\n";
  std::string nodes = "nodes:\n";
  std::string last = "x";
  for (int i = 0; i < 30; ++i) {
    const int more = widen ? 1 : 0;
    text += cat("  w", i, ": float32[", 8 + more * i, ", ", 8 + more * (i + 1), "]\n");
    const std::string name = cat("encoder/layer.", i, "/projection");
    nodes += cat("  ", name, ": \"`", last, "` @ w", i, "\"\n");
    last = name;
  }
  return text + nodes;
}

std::vector<std::string> profile_command(const TempDir& folder, const std::string& model) {
  const std::string path = folder.write("m.yaml", model);
  return {path, "-d", "cpu", "--random-feeds", "-o", folder.path("y.npy"), "--profile"};
}

std::string folded_names(const std::vector<int>& numbers) {
  std::vector<NamedRow> rows(most_unfolded_rows, {{"other"}});
  for (const int number : numbers) rows.push_back({{cat("h.", number, ".fc2")}});
  return find_repeats(rows, {80}).back().names;
}

const std::string nested_calls = R"(
inputs: {x: 'float32[2, 4]', gain: 'float32[]'}
functions:
  scaled(v): v * gain
  block(v, i):
    nodes:
      hidden: tanh(Dense(v, 4))
    returns: v + scaled(exp(hidden))
nodes:
  y: sum(chain(block, relu(x), times=3))
)";

}  // namespace

TEST_CASE("a cell is cut between items or characters, and never beyond its room") {
  CHECK(cut_to("alpha, beta, gamma, delta", 16) == "alpha, beta +2");
  CHECK(cut_to("step (gradient of a, b, c, d)", 26) == "step (gradient of a, b +2)");
  CHECK(cut_to("matmul+add+multiply+erf", 18) == "matmul+add+...");
  CHECK(cut_to("float32[3, 3, 512, 512]", 20) == "float32[3, 3, ...");
  CHECK(cut_to(repeated("é", 30), 7) == "éééé...");
  for (std::size_t room = 3; room < 40; ++room)
    CHECK(cut_to("a/rather/long/name, float32[2, 3], third, last", room).size() <= room);
}

TEST_CASE("a name keeps the end that tells it from others") {
  const std::string name = "/backbone/layer3/conv2/Conv_output_0";
  CHECK(cut_to(name, 36) == name);
  CHECK(cut_to(name, 30) == "/backbone/layer3/conv2/Conv...");
  CHECK(cut_to(name, 27) == "/backbone/layer3/conv2/Conv");
  CHECK(cut_to(name + ", other", 23) == ".../conv2/Conv +1");
  CHECK(cut_to("model.layers.3.mlp.weight", 13) == "...mlp.weight");
  CHECK(cut_to("model.layers.{0..29}.mlp.weight", 18) == "...mlp.weight");
  CHECK(cut_to("model/layers.{0..29}/mlp", 17) == "...rs.{0..29}/mlp");
  CHECK(cut_to("a." + repeated("é", 30), 7) == "...éééé");
}

TEST_CASE("one long cell sticks out of a long table, and widens a short one") {
  const auto first_lines = [](int rows) {
    Table table({"extra", "name", "~last"});
    table.add({"e", repeated("n", 30), "x"});
    for (int i = 0; i < rows; ++i) table.add({"e", "n", "x"});
    const std::vector<std::string> lines = split(table.text({40}, {"extra"}), '\n');
    return cat(lines[1], "\n", lines[2]);
  };
  CHECK(first_lines(9) == cat(repeated("n", 30), "  x\nn", repeated(" ", 31), "x"));
  CHECK(first_lines(40) == cat("e      ", repeated("n", 30), "  x\ne      n     x"));
}

TEST_CASE("a table gives up columns before it makes its names unreadable") {
  Table table({">n", "extra", "~names"});
  table.add({"1", repeated("e", 20), repeated("name, ", 9) + "name"});
  CHECK(table.text({30}, {"extra"}) == "n  names\n1  name, name, name, name +6\n");
  CHECK(lines_with(table.text({70}, {"extra"}), "extra") == 1);
  CHECK(widest_line(table.text()) == 83);
}

TEST_CASE("a folded name tells which numbers there are") {
  CHECK(folded_names({2, 0, 1, 3}) == "h.{0..3}.fc2");
  CHECK(folded_names({0, 2, 4}) == "h.{0..4..2}.fc2");
  CHECK(folded_names({1, 2, 5}) == "h.{1,2,5}.fc2");
  CHECK(folded_names({1, 2, 3, 4, 9}) == "h.*.fc2");
}

TEST_CASE("a profile leads with its totals, folds layers and fits the terminal") {
  const TempDir folder;
  std::vector<std::string> command = profile_command(folder, thirty_layers(false));
  for (const int columns : {0, 60, 80, 200}) {
    const std::string text = report(command, columns);
    CHECK(text.starts_with("profile: 30 kernels"));
    CHECK(split(text, '\n')[1].starts_with("total "));
    CHECK(widest_line(text) <= (columns > 0 ? columns : 120));
    CHECK(lines_with(text, "/projection") == 1);
    check_contains(text, cat(columns == 60 ? "..." : "encoder", "/layer.{0..29}/projection"));
  }
  command.back() = "--profile-all";
  CHECK(lines_with(report(command, 60), "/projection") == 30);
}

TEST_CASE("kernels of other shapes stay apart, and a long table ends in their sum") {
  const TempDir folder;
  std::vector<std::string> command = profile_command(folder, thirty_layers(true));
  const std::string text = report(command);
  CHECK(lines_with(text, "encoder/") == 20);
  check_contains(text, "and 10 more kernels in ");
  command.insert(command.end(), {"--profile-order", "execution"});
  CHECK(lines_with(report(command), "encoder/") == 30);
}

TEST_CASE("the summary and the plan fold layers, unless all is asked for") {
  const TempDir folder;
  const std::string model = folder.write("m.yaml", thirty_layers(false));
  check_contains(report({"show", model}), "w{0..29}     30  float32[8, 8]");
  const std::string plan = report({"show", model, "--plan", "-d", "cpu"});
  check_contains(plan, "plan: 30 kernels");
  CHECK(lines_with(plan, "encoder/") == 1);
  CHECK(lines_with(report({"show", model, "--plan", "-d", "cpu", "--all"}), "encoder/") == 30);
}

TEST_CASE("a loop with sixty results makes no long line") {
  std::vector<std::string> names;
  names.reserve(60);
  for (int i = 0; i < 60; ++i) names.push_back(cat("state", i));
  const std::string all = join(names);
  const TempDir folder;
  const std::string model =
      folder.write("m.yaml", cat("inputs: {x: 'float32[60, 2]'}\nfunctions:\n  more(", all,
                                 "): sum(state0) < -1\n  next(", all, "): '[exp(",
                                 join(names, "), exp("), ")]'\nnodes:\n  rows: unstack(x)\n  ", all,
                                 ": while(more, next, rows)\n", "  y: stack([", all, "])\n"));
  const std::string text =
      report({"show", model, "--nodes", "--plan", "--log-device-placement", "-d", "cpu"}, 100);
  CHECK_MESSAGE(widest_line(text) <= 100, text);
  check_contains(text, "state{0..59}");
  check_contains(text, "(60 x float32[2])");
  check_contains(report({"show", model, "--nodes", "--all"}), all);
  const Json json(report({"show", model, "--format", "json"}));
  CHECK(json["nodes"].with("name", "rows")["type"].text() ==
        "(float32[2], float32[2], float32[2], float32[2] and 56 more)");
}

TEST_CASE("a benchmark of many feeds names the one that differs from the baseline") {
  const TempDir folder;
  std::string text = thirty_layers(false);
  const std::string model = folder.write("m.yaml", text.replace(text.find("[8, 8]"), 2, "[N"));
  const std::vector<std::string> bench = {"bench", model, "--random-feeds", "--runs", "1", "--dim"};
  const auto with = [&](const std::string& size, const std::string& option) {
    std::vector<std::string> command = bench;
    command.insert(command.end(), {size, option, folder.path("old.json")});
    return tsrun_with(command);
  };
  REQUIRE(with("N=2", "-o").code == 0);
  const std::string error = with("N=3", "--baseline").err;
  check_contains(error, "ran ..., x[2, 8] -> ");
  check_contains(error, "runs ..., x[3, 8] -> ");
}

TEST_CASE("show lists an archive, whole or in shards") {
  const TempDir folder;
  std::string nodes = "nodes:\n  bias: zeros([5], dtype=int8)\n";
  std::vector<std::string> places = {R"("bias": "w.safetensors")"};
  for (int i = 0; i < 24; ++i) {
    nodes += cat("  h.", i, ".w: ones([2, 3])\n");
    places.push_back(cat("\"h.", i, R"(.w": "w.safetensors")"));
  }
  const std::string model = folder.write("m.yaml", nodes);
  for (const char* file : {"w.safetensors", "w.npz"}) report({model, "-o", folder.path(file)});
  folder.write("w.index.json", cat(R"({"weight_map": {)", join(places), "}}"));

  for (const char* file : {"w.safetensors", "w.npz", "w.index.json"}) {
    CHECK(report({"show", folder.path(file)}) ==
          cat(file, ": archive of 25 tensors\nelements: 149 (581 B)\n\n",
              "dtype    tensors  elements   size\n"
              "float32       24       144  576 B\n"
              "int8           1         5    5 B\n\n"
              "key          count  type           elements   size\n"
              "bias             1  int8[5]               5    5 B\n"
              "h.{0..23}.w     24  float32[2, 3]       144  576 B\n"
              "repeated layers share a line; --all lists each\n"));
    CHECK(lines_with(report({"show", folder.path(file), "--all"}), "float32[2, 3]") == 24);
    const Json json(report({"show", folder.path(file), "--format", "json"}));
    CHECK(json["bytes"].number() == 581);
    CHECK(json["tensors"].with("key", "h.7.w")["shape"].spelling() == "[2, 3]");
  }
  check_contains(tsrun_with({"show", folder.path("w.npz"), "--plan"}).err,
                 "--plan is for a model, and this is an archive");
  const Outcome cut = tsrun_with(
      {"show", folder.write("cut.safetensors", folder.read("w.safetensors").substr(0, 200))});
  CHECK(cut.code == 2);
  check_contains(cut.err, "cut.safetensors");
}

TEST_CASE("the list of an .npz comes from its headers, and goes on past one that is unknown") {
  const TempDir folder;
  const std::string model = folder.write("m.yaml", "nodes: {a: 'ones([4])', b: 'range(3)'}");
  report({model, "-o", folder.path("w.npz")});
  std::string bytes = folder.read("w.npz");
  bytes[bytes.find("\x80\x3f")] = 0;  // An element, so that the checksum is wrong.
  bytes.replace(bytes.find("<i4"), 3, "<c8");
  const std::string text = report({"show", folder.write("changed.npz", bytes)});
  check_contains(text, "a    float32[4]");
  check_contains(text, "warning: tensor 'b': the NumPy dtype '<c8'");
}

TEST_CASE("an opened call shows its nodes, with their types, inputs and share of the work") {
  const TempDir folder;
  const std::string model = folder.write("m.yaml", nested_calls);
  const Json whole(report({"show", model, "--nodes", "--format", "json", "--open", "scaled"}));
  const Json nodes = whole["nodes"];
  const auto inputs = [&](const char* name) { return nodes.with("name", name)["inputs"].texts(); };
  CHECK(inputs("y/chain") == "x");
  CHECK(inputs("y/block()/v") == "y/chain");
  check_contains(inputs("y/block()/hidden"), "y/block/2/hidden/Dense/w");
  CHECK(nodes.with("name", "y/block()/hidden")["type"].text() == "float32[2, 4]");
  CHECK(nodes.with("name", "y/block()/returns/scaled()/v")["op"].text() == "exp");
  CHECK(inputs("y/block()/returns/scaled()/returns") == "y/block()/returns/scaled()/v, gain");
  CHECK(inputs("y") == "y/block()/returns");
  double flops = 0;
  for (const Json& node : nodes.items()) flops += node["flops"].number();
  CHECK(flops == whole["flops"].number());
}

TEST_CASE("functions and imports are clusters in a drawing, on request") {
  const TempDir folder;
  const std::string inner = folder.write("inner.yaml", nested_calls);
  const std::string outer = folder.write("outer.yaml", R"(
imports: {net: inner.yaml}
inputs: {a: 'float32[2, 4]'}
nodes: {z: 'net(a, 2.0) + net(-a, 3.0)'}
)");
  const auto drawing = [&](const std::string& model, const std::string& open, const char* file) {
    report({"show", model, "--open", open, "-o", folder.path(file)});
    return folder.read(file);
  };
  const std::string dot = drawing(inner, "*", "a.dot");
  check_contains(dot, "block(), 3 trips>");
  check_contains(dot, "scaled()>");
  CHECK(lines_with(dot, "Dense()") == 0);
  check_contains(drawing(inner, "Dense", "a.dot"), "Dense()>");
  CHECK(lines_with(drawing(inner, "block", "a.dot"), "scaled()") == 0);
  const std::string graphml = drawing(outer, "net", "a.graphml");
  check_contains(graphml, "net()</y:NodeLabel>");
  check_contains(graphml, "net()#2</y:NodeLabel>");
  check_contains(dot, "argument: float32[2, 4]");
  check_contains(drawing(outer, "net_block", "a.dot"), "net_block(), 3 trips>");

  check_contains(tsrun_with({"show", inner, "--open", "blok", "-o", "-"}).err,
                 "did you mean 'block'?");
  check_contains(tsrun_with({"show", inner, "--open", "block"}).err, "add -o FILE.svg");
}
