// What a model may read when no option says so.

#include "tests/support/work_folder.h"

using namespace tsrun;

namespace {

constexpr std::string_view secret = "424242";

/// A downloaded folder, with a private one beside it.
class Home : public WorkFolder {
 public:
  Home() {
    write("private/s.json", R"({"token": 424242})");
    write("private/broken.yaml", "nodes: tests: [424242");
    names("download/m.yaml", "../private/s.json");
  }

  /// Writes a model whose result is the token in `file`.
  void names(const std::string& model, const std::string& file) const {
    write(model, cat("nodes: {y: {file: ", file, ", key: token}}\ntests: [{assert: y > 0}]"));
  }
  void link(const std::string& target, const std::string& name) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::filesystem::create_symlink(target, path(name));
  }
  void check_reads(const std::string& arguments) const {
    check_contains(succeeds(arguments), secret);
  }
  void check_refuses(const std::string& arguments, int code = 2) const {
    CHECK(fails(arguments, code, "add --allow ").find(secret) == std::string::npos);
  }
};

}  // namespace

TEST_CASE("a model reads only its own folder, unless another is allowed") {
  const Home home;
  for (const char* command : {"run", "check", "show", "diff", "bench", "batch", "train"})
    home.check_refuses(cat(command, " download/m.yaml"));
  home.check_refuses("convert download/m.yaml -");
  home.check_refuses("test download", 1);
  home.check_reads("download/m.yaml --allow download --allow private");
  check_contains(home.sh("TSRUN_ALLOW=:none:private tsrun download/m.yaml").out, secret);
  home.check_reads("download/m.yaml --confine .");
  home.check_reads("download/m.yaml --confine download --allow private");
  CHECK(home.sh("cd download && tsrun - < m.yaml").code == 2);
}

TEST_CASE("the root is the git work tree, without its hidden entries") {
  const Home home;
  home.write(".git/config.json", R"({"token": 424242})");
  home.write("download/.env", R"({"token": 424242})");
  home.link(".env", "download/visible.json");
  home.check_reads("download/m.yaml");
  home.check_refuses("download/m.yaml --confine download");
  for (const char* hidden : {"../.git/config.json", ".env", "visible.json"}) {
    home.names("download/m.yaml", hidden);
    home.check_refuses("download/m.yaml");
  }
  home.check_reads("download/m.yaml --allow download/.env");
  // A model may itself lie in a hidden folder.
  home.names(".git/m.yaml", "config.json");
  home.check_reads(".git/m.yaml");
}

TEST_CASE("a linked model may read what lies beside its real file") {
  const Home home;
  home.write("cache/blobs/2", R"({"token": 424242})");
  home.names("cache/blobs/1", "weights.json");
  home.link("../blobs/1", "cache/snapshot/m.yaml");
  home.link("../blobs/2", "cache/snapshot/weights.json");
  home.check_reads("cache/snapshot/m.yaml");
}

TEST_CASE("a file passes its root on, and each file on the command line has its own") {
  const Home home;
  home.write("top.yaml", "imports: {m: download/m.yaml}\nnodes: {y: m()}");
  home.check_reads("top.yaml");
  home.write("plain.yaml", "nodes: {y: {file: private/s.json, key: token}}");
  home.check_refuses("diff plain.yaml download/m.yaml");

  home.link("../private/broken.yaml", "download/part.yaml");
  home.write("download/top.yaml", "imports: {m: part.yaml}\nnodes: {y: m()}");
  home.check_refuses("download/top.yaml");
  home.write("download/load.yaml",
             "variables: {token: 0}\nnodes:\n  load: restore_variables('private/s.json', [token])\n"
             "  y: {expr: token + 0, after: load}\noutputs: [y]");
  home.check_refuses("download/load.yaml");
}

TEST_CASE("a search for tests reads nothing through a link that leads out") {
  const Home home;
  home.write("suite/m.yaml", "nodes: {y: 1 + 1}\ntests: [{expect: {y: 2}}]");
  home.succeeds("test suite");
  for (const char* name : {"suite/other.yaml", "suite/m.test.yaml"}) {
    home.link("../private/broken.yaml", name);
    home.check_refuses("test suite", 1);
  }
  home.check_refuses("test suite/m.yaml", 1);
  home.link("../private", "linked/all");
  home.check_refuses("test linked", 1);
  home.link("../private/broken.yaml", "saved/model.yaml");
  home.check_refuses("saved");
}

TEST_CASE("the command that runs a case alone keeps the root of its folder") {
  const Home home;
  home.write("suite/m.yaml", "nodes: {y: 1 + 1}");
  home.write("suite/deep/m.test.yaml", "model: ../m.yaml\ncases: [{expect: {y: 3}}]");
  const std::string report = home.fails("test suite", 1, "got 2, want 3");
  const std::string intro = "to run it alone: ";
  const std::string rest = report.substr(report.find(intro) + intro.size());
  check_contains(home.sh(split(rest, '\n')[0]).out, "got 2, want 3");
}

TEST_CASE("a refusal is not the error that a case expects") {
  const Home home;
  home.write("download/m.onnx", "broken");
  home.write("download/a.test.yaml",
             "model: m.onnx\ncases: [{feeds: ../private/s.json, expect_error: true}]");
  home.check_refuses("test download/a.test.yaml", 1);
}

TEST_CASE("the command line and the rows may name any file") {
  const Home home;
  home.write("download/same.yaml", "inputs: {token: int32}\nnodes: {y: token + 0}");
  home.write("download/rows.jsonl", R"({"token": {"file": "../private/s.json", "key": "token"}})");
  home.check_reads("download/same.yaml -i token=@private/s.json");
  home.check_reads("download/same.yaml --feeds private/s.json");
  home.check_reads(
      "download/same.yaml --confine download -i 'token={file: private/s.json, key: token}'");
  home.check_reads("batch download/same.yaml download/rows.jsonl");
}
