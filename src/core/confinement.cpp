#include "core/confinement.h"

#include <algorithm>

#include "core/error.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

/// Without links, or empty.
fs::path& confined_to() {
  static fs::path folder;
  return folder;
}

bool is_inside(const fs::path& real) {
  const fs::path& folder = confined_to();
  return std::mismatch(folder.begin(), folder.end(), real.begin(), real.end()).first ==
         folder.end();
}

/// Follows a path as the system would. Unlike fs::weakly_canonical, it also follows a link to
/// nothing, through which a file could be created.
struct Walk {
  static constexpr int most_links = 40;

  fs::path place = fs::current_path();
  bool took_inner_link = false;
  int links = 0;

  explicit Walk(const std::string& path) { follow(path.c_str()); }  // The system stops at a NUL.

  void follow(const fs::path& path) {
    for (const fs::path& step : path) {
      if (step.empty() || step == ".") continue;
      const fs::path next = step == ".." ? place.parent_path() : place / step;
      std::error_code not_a_link;
      const fs::path target = fs::read_symlink(next, not_a_link);
      if (not_a_link || ++links > most_links) {
        place = next;
      } else {
        took_inner_link = took_inner_link || is_inside(place);
        follow(target);
      }
    }
  }
};

Error refusal(const std::string& path, const Walk& walk) {
  return Error("'", path,
               walk.took_inner_link ? "' leads through a link out of '" : "' is outside '",
               confined_to().string(), "'")
      .hint("--confine keeps models and tests inside that folder");
}

}  // namespace

Confinement::Confinement(const std::string& folder) : outer_(confined_to()) {
  if (folder.empty()) return;
  if (std::error_code ignored; !fs::is_directory(folder, ignored))
    throw Error("--confine needs a folder, and '", folder, "' is none");
  confined_to() = fs::canonical(folder);
}

Confinement::~Confinement() { confined_to() = std::move(outer_); }

void check_inside_confinement(const std::string& path) {
  if (confined_to().empty()) return;
  if (const Walk walk(path); !is_inside(walk.place)) throw refusal(path, walk);
}

void check_links_in_confinement(const std::string& path) {
  if (confined_to().empty()) return;
  if (const Walk walk(path); walk.took_inner_link && !is_inside(walk.place))
    throw refusal(path, walk);
}

}  // namespace tsrun
