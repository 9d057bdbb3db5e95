#include "tests/support/command.h"
#include "tests/support/files.h"

using namespace tsrun;

namespace {

namespace fs = std::filesystem;

/// A folder `in` to be confined to, and beside it what must not be read.
class Checkout : public TempDir {
 public:
  Checkout() {
    for (const std::string folder : {"in", "in-too"}) {
      write(folder + "/w.json", "[424242]");
      write(folder + "/map.json", R"({"x": [424242]})");
      write(folder + "/table.csv", "x\n424242\n");
      write(folder + "/model.yaml", "variables: {x: [424242]}\nnodes: {y: x + 0}");
    }
    fs::create_directory_symlink("../in-too", path("in/door"));
    fs::create_directory_symlink(".", path("in/here"));
  }

  Outcome run(const std::string& arguments) const {
    return capped_shell(path(), cat("tsrun ", arguments));
  }

  void check_refused(const std::string& arguments) const {
    const Outcome outcome = run(arguments + " --confine in");
    INFO(arguments);
    CHECK(outcome.code != 0);
    check_contains(outcome.out + outcome.err, "--confine keeps models and tests inside");
    CHECK((outcome.out + outcome.err).find("424242") == std::string::npos);
  }

  /// `text` names a file as FOLDER/NAME.
  void check_confined(const std::string& command, const std::string& name,
                      const std::string& text) const {
    const std::string arguments = cat(command, " in/", name);
    const auto name_in = [&](const std::string& folder) {
      std::string named = text;
      write("in/" + name, named.replace(named.find("FOLDER"), 6, folder));
    };
    INFO(text);
    for (const std::string& outside : {std::string("../in-too"), std::string("door"),
                                       path("in-too"), std::string("door/../in-too")}) {
      name_in(outside);
      CHECK(run(arguments + " --confine in --allow in-too").code == 0);
      check_refused(arguments);
    }
    for (const std::string& inside : {std::string("here"), std::string("../in"), path("in")}) {
      name_in(inside);
      CHECK(run(arguments + " --confine in").code == 0);
    }
  }
};

}  // namespace

TEST_CASE("a confined model reads no tensor and imports no model from outside") {
  const Checkout checkout;
  checkout.check_confined("run", "a.yaml", "nodes: {y: {file: FOLDER/w.json}}");
  checkout.check_confined("run", "a.yaml", "nodes: {y: {file: FOLDER/table.csv}}");
  checkout.check_confined("check", "a.yaml", "imports: {m: FOLDER/model.yaml}\nnodes: {y: m()}");
}

TEST_CASE("a confined test takes no model, feed, result or checkpoint from outside") {
  const Checkout checkout;
  checkout.write("in/same.yaml", "inputs: {x: int32}\nnodes: {y: x + 0}");
  for (const char* test :
       {"model: FOLDER/model.yaml\ncases: [{expect: {y: {file: w.json}}}]",
        "model: same.yaml\ncases: [{feeds: FOLDER/map.json, expect: {y: {file: w.json}}}]",
        "model: model.yaml\ncases: [{expect: FOLDER/map.json}]",
        "model: model.yaml\ncases: [{restore: FOLDER/map.json, expect: {y: {file: w.json}}}]"})
    checkout.check_confined("test", "a.test.yaml", test);
}

TEST_CASE("a confined model's own ops read nothing from outside") {
  const Checkout checkout;
  checkout.write("in/a.yaml", R"(
variables: {x: [0]}
nodes:
  load: restore_variables("in-too/map.json", [x])
  y: {expr: x + 0, after: load}
outputs: [y]
)");
  check_contains(checkout.run("in/a.yaml --confine .").out, "424242");
  checkout.check_refused("in/a.yaml");
}

TEST_CASE("a link in the folder leads nowhere outside, even from the command line") {
  const Checkout checkout;
  fs::create_symlink("../in-too/model.yaml", checkout.path("in/linked.yaml"));
  fs::create_symlink("../in-too/new.json", checkout.path("in/report.json"));
  checkout.write("in/same.yaml", "inputs: {x: int32}\nnodes: {y: x + 0}");
  checkout.check_refused("in/linked.yaml");
  checkout.check_refused("test in");
  checkout.check_refused("in/same.yaml -i x=@in/door/table.csv");
  checkout.check_refused("batch in/same.yaml in/door/table.csv");
  checkout.check_refused("batch in/same.yaml in/table.csv --format json -o in/report.json");
  checkout.check_refused("in/same.yaml -i x=1 -o in/report.json");
  CHECK(!fs::exists(checkout.path("in-too/new.json")));
}

TEST_CASE("what the user names outside the folder is allowed") {
  const Checkout checkout;
  checkout.write("in/same.yaml", "inputs: {x: int32}\nnodes: {y: x + 0}");
  CHECK(checkout.run("in/same.yaml --confine in -i x=@in-too/w.json -o in/../out.json").code == 0);
  check_contains(checkout.read("out.json"), "424242");
  check_contains(checkout.run("in/same.yaml --confine nowhere").err, "--confine needs a folder");
  CHECK(checkout.run("in/model.yaml --confine ''").code == 2);
}

TEST_CASE("a refusal does not tell whether a file exists") {
  const Checkout checkout;
  checkout.write("in/a.yaml", "nodes: {y: {file: ../in-too/w.jsn}}");
  checkout.check_refused("in/a.yaml");
  check_contains(checkout.run("in/a.yaml --confine in").err, "in/a.yaml:1:");
}
