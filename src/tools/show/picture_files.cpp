#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "io/file.h"
#include "tools/show/picture.h"

namespace tsrun {
namespace {

std::string extension_of(const std::string& path) {
  return path == "-" ? ".dot" : lower_case(std::filesystem::path(path).extension().string());
}

Error failure(std::string_view what, int number) {
  return Error(what, ": ", system_reason(number)).as(Error::Kind::Runtime);
}

/// A file that lives in memory. Unlike a pipe it never fills up, so nobody waits for the other.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = {})
      : descriptor_(memfd_create("tsrun", MFD_CLOEXEC)) {
    if (descriptor_ < 0 || pwrite(descriptor_, text.data(), text.size(), 0) != std::ssize(text))
      throw failure("cannot make a file for Graphviz", errno);
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  int descriptor() const { return descriptor_; }

  std::string text() const {
    std::string all(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    if (pread(descriptor_, all.data(), all.size(), 0) != std::ssize(all))
      throw failure("cannot read what Graphviz wrote", errno);
    return all;
  }

 private:
  int descriptor_;
};

std::string through_graphviz(const std::string& dot, const std::string& extension) {
  const std::array<MemoryFile, 3> streams = {MemoryFile(dot), MemoryFile(), MemoryFile()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream)
    posix_spawn_file_actions_adddup2(&actions, streams[stream].descriptor(), stream);
  std::string program = "dot";
  std::string format = "-T" + extension.substr(1);
  const std::array<char*, 3> arguments = {program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int fault =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (fault == ENOENT) {
    throw Error("drawing ", extension, " needs Graphviz, whose program 'dot' is not on the PATH")
        .hint("install the package graphviz; .dot and .graphml are written without it");
  }
  if (fault != 0) throw failure("cannot start Graphviz's program 'dot'", fault);
  int status = 0;
  if (waitpid(child, &status, 0) < 0) throw failure("cannot wait for Graphviz", errno);
  if (status == 0) return streams[1].text();
  throw Error("Graphviz failed: ", split(streams[2].text(), '\n')[0]).as(Error::Kind::Runtime);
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
