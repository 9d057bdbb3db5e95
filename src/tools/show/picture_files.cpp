#include <cerrno>
#include <filesystem>

#include "io/child_process.h"
#include "io/file.h"
#include "tools/show/picture.h"

namespace tsrun {
namespace {

std::string extension_of(const std::string& path) {
  return path == "-" ? ".dot" : lower_case(std::filesystem::path(path).extension().string());
}

std::string through_graphviz(const std::string& dot, const std::string& extension) {
  ChildProcess graphviz({"dot", "-T" + extension.substr(1)}, dot);
  const int fault = graphviz.fault();
  if (fault == ENOENT) {
    throw Error("drawing ", extension, " needs Graphviz, whose program 'dot' is not on the PATH")
        .hint("install the package graphviz; .dot and .graphml are written without it");
  }
  if (fault != 0)
    throw Error("cannot start Graphviz's program 'dot': ", system_reason(fault))
        .as(Error::Kind::Runtime);
  if (graphviz.succeeds()) return graphviz.output();
  throw Error("Graphviz failed: ", split(graphviz.errors(), '\n')[0]).as(Error::Kind::Runtime);
}

}  // namespace

void check_picture_path(const std::string& path) {
  constexpr std::array<std::string_view, 6> known = {".dot", ".gv",  ".graphml",
                                                     ".svg", ".png", ".pdf"};
  if (std::ranges::count(known, extension_of(path)) == 0)
    throw Error("a graph is drawn as .dot, .graphml, .svg, .png or .pdf").in_file(path);
}

void write_picture(const std::string& path, const Picture& picture) {
  const std::string extension = extension_of(path);
  std::string text = extension == ".graphml" ? to_graphml(picture) : to_dot(picture);
  if (extension == ".svg" || extension == ".png" || extension == ".pdf")
    text = through_graphviz(text, extension);
  write_file(path, {text});
}

}  // namespace tsrun
