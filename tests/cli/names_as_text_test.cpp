// A name that looks like markup or code stays text wherever it is written.

#include "io/tensors/tensor_text.h"
#include "tests/support/browser.h"
#include "tests/support/json.h"

using namespace tsrun;

namespace {

const std::string picture = R"(<img src=x>&")";
const std::vector<std::string> names = {picture, R"(<html><!--<script>\N &amp; ]]> *_ #error ')"};

/// A model with a node and a case of that name, which is the model's own too.
class Named {
 public:
  explicit Named(const std::string& name)
      : path_(folder_.write(
            "model.json",
            cat(R"({"name": )", json_string(name), R"(, "inputs": {"x": "float32[2]"}, "nodes": {)",
                json_string(name), R"json(: "exp(x)"}, "tests": [{"name": )json", json_string(name),
                R"(, "feeds": {"x": [0, 0]}, "expect": {)", json_string(name), ": [5, 5]}}]}"))) {}

  Outcome run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin() + 1, path_);
    return tsrun_with(arguments);
  }

  /// The path of the file that the last option makes it write.
  std::string write(std::vector<std::string> arguments, const std::string& file) const {
    arguments.push_back(folder_.path(file));
    run(arguments);
    return folder_.path(file);
  }

 private:
  TempDir folder_;
  std::string path_;
};

/// What an XML parser makes of the file.
std::string ask(const std::string& path, const std::string& query) {
  const Outcome outcome = shell(cat("xmllint --nonet --xpath \"", query, "\" ", path));
  CHECK_MESSAGE(outcome.code == 0, outcome.err);
  return outcome.out;
}

}  // namespace

TEST_CASE("in SVG, DOT, GraphML and JUnit") {
  for (const std::string& name : names) {
    const Named model(name);
    const std::string dot = model.write({"show", "-o"}, "graph.dot");
    REQUIRE(shell(cat("dot -Tsvg -O ", dot)).code == 0);
    for (const std::string& svg : {model.write({"show", "-o"}, "graph.svg"), dot + ".svg"}) {
      CHECK(ask(svg, "string(//*[@id='node2']/*[local-name()='text'])") == name + "\n");
      CHECK(ask(svg, "count(//*[local-name()='img' or local-name()='image'])") == "0\n");
    }
    const std::string graphml = model.write({"show", "-o"}, "graph.graphml");
    CHECK(ask(graphml, "string(//*[@id='n1']/*[@key='name'])") == name + "\n");
    const std::string label = ask(graphml, "string(//*[@id='n1']//*[local-name()='NodeLabel'])");
    check_contains(label, name);
    CHECK(!label.starts_with("<html"));
    const std::string junit = model.write({"test", "--junit"}, "report.xml");
    check_contains(ask(junit, "string(//testcase/@name)"), name);
    check_contains(ask(junit, "string(//failure)"), name);
  }
}

TEST_CASE("in the frame of an opened call, and in the list of an archive") {
  const TempDir folder;
  const std::string model =
      folder.write("model.json", cat(R"json({"functions": {"f(v)": "exp(v)"}, "nodes": {)json",
                                     json_string(picture + "\x1b"), R"json(: "f(1.0)"}})json"));
  for (const char* file : {"graph.svg", "graph.graphml"}) {
    REQUIRE(tsrun_with({"show", model, "--open", "f", "-o", folder.path(file)}).code == 0);
    check_contains(ask(folder.path(file), "string(/)"), picture + "\\x1b/f()");
    CHECK(ask(folder.path(file), "count(//*[local-name()='img'])") == "0\n");
  }
  REQUIRE(tsrun_with({model, "-o", folder.path("y.safetensors")}).code == 0);
  check_contains(tsrun_with({"show", folder.path("y.safetensors")}).out,
                 picture + "\\x1b  float32[]");
}

TEST_CASE("in HTML and in a trace") {
  for (const std::string& name : {picture, names[1], std::string("</script><img src=x>")}) {
    const Named model(name);
    const std::string page = model.write({"run", "--random-feeds", "--profile-out"}, "page.html");
    CHECK(in_browser(std::string(read_file(page).view()), R"(
      const places = ["#kernels td:last-child", "#details dd:last-child"];
      return [$$("img").length, ...places.map((place) => $(place).textContent)].join("|");
    )") == cat("0|", name, "|", name));
    const Json trace(std::string(
        read_file(model.write({"run", "--random-feeds", "--profile-out"}, "a.trace.json")).view()));
    CHECK(trace["traceEvents"].with("name", "k0 exp")["args"]["nodes"].text() == name);
  }
}

TEST_CASE("on the terminal, where it cannot be a control sequence either") {
  const Named model(picture + "\x1b[2J");
  for (const std::vector<std::string>& command : std::vector<std::vector<std::string>>{
           {"run", "--random-feeds", "--profile", "--log-device-placement", "--watch", "*"},
           {"run", "--random-feeds", "--break", "<*"},
           {"run", "-i", "x=[0, 1000]", "--check-numerics"},
           {"show"},
           {"show", "--nodes", "--plan", "--formula", picture + "\x1b[2J"},
           {"test"}}) {
    const Outcome outcome = model.run(command);
    check_contains(outcome.out + outcome.err, picture + "\\x1b[2J");
    CHECK((outcome.out + outcome.err).find('\x1b') == std::string::npos);
  }
}

TEST_CASE("kernel source does not depend on names at all") {
  const std::string plain = Named("y").run({"show", "--source"}).out;
  check_contains(plain, "exp(");
  for (const std::string& name : names) CHECK(Named(name).run({"show", "--source"}).out == plain);
}
