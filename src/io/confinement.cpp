#include "io/confinement.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "core/error.h"
#include "io/file.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

/// Folders without links in their paths. Messages name the first.
using Root = std::vector<fs::path>;

struct Rules {
  std::mutex mutex;
  Root chosen;  ///< That of --confine, if any.
  Root allowed;
  std::vector<std::string> arguments;
  std::set<std::string> trusted = {"<feed>"};
  std::map<std::string, Root> roots;  ///< By the name of the file that they hold for.
};

std::optional<Rules> rules;

/// Where the steps of `path` go on after those of `folder`, if it starts with them.
std::optional<fs::path::iterator> steps_below(const fs::path& folder, const fs::path& path) {
  const auto [left, rest] = std::mismatch(folder.begin(), folder.end(), path.begin(), path.end());
  return left == folder.end() || left->empty() ? std::optional(rest) : std::nullopt;
}

bool lies_under(const Root& root, const fs::path& real) {
  return std::ranges::any_of(
      root, [&](const fs::path& folder) { return steps_below(folder, real).has_value(); });
}

bool is_visible_under(const Root& root, const fs::path& real) {
  const auto is_hidden = [](const fs::path& step) { return step.native().starts_with('.'); };
  return std::ranges::any_of(root, [&](const fs::path& folder) {
    const auto rest = steps_below(folder, real);
    return rest && std::none_of(*rest, real.end(), is_hidden);
  });
}

/// Follows a path as the system would. Unlike fs::weakly_canonical, it also follows a link to
/// nothing, through which a file could be created.
struct Walk {
  static constexpr int most_links = 40;

  fs::path place = fs::current_path();
  std::vector<fs::path> links;

  explicit Walk(const std::string& path) { follow(path.c_str()); }  // The system stops at a NUL.

  void follow(const fs::path& path) {
    for (const fs::path& step : path) {
      if (step.empty() || step == ".") continue;
      const fs::path next = step == ".." ? place.parent_path() : place / step;
      std::error_code not_a_link;
      const fs::path target = fs::read_symlink(next, not_a_link);
      if (not_a_link || std::ssize(links) == most_links) {
        place = next;
      } else {
        links.push_back(next);
        follow(target);
      }
    }
  }

  bool takes_link_in(const Root& root) const {
    return std::ranges::any_of(links, [&](const fs::path& link) { return lies_under(root, link); });
  }
  bool ends_in(const Root& root) const {
    return is_visible_under(root, place) || is_visible_under(rules->allowed, place);
  }
};

/// The root of a file or folder on the command line.
Root own_root(const std::string& path) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  const bool is_file = !is_folder && !is_pipe_name(path);
  Root root = {Walk(is_folder ? path : is_file ? folder_of(path) : ".").place};
  if (is_file) root.push_back(Walk(path).place.parent_path());
  for (fs::path above = root[0];; above = above.parent_path()) {
    if (fs::exists(above / ".git", ignored)) {
      root.insert(root.begin(), above);
      return root;
    }
    if (!above.has_relative_path()) return root;
  }
}

/// The argument that is a folder and holds `file`, as their names read. Null if there is none.
const std::string* folder_that_holds(const std::string& file) {
  std::error_code ignored;
  const fs::path path = fs::absolute(file, ignored).lexically_normal();
  for (const std::string& argument : rules->arguments) {
    if (steps_below(fs::absolute(argument, ignored).lexically_normal(), path) &&
        fs::is_directory(argument, ignored))
      return &argument;
  }
  return nullptr;
}

Root root_of(const std::string& file) {
  if (!rules->chosen.empty()) return rules->chosen;
  const auto [entry, is_new] = rules->roots.try_emplace(file);
  if (is_new) {
    const std::string* folder = folder_that_holds(file);
    entry->second = own_root(folder != nullptr ? *folder : file);
  }
  return entry->second;
}

Error refusal(const std::string& path, const Walk& walk, const Root& root) {
  const std::string_view cause = lies_under(root, walk.place) ? "' is hidden, and so outside '"
                                 : walk.takes_link_in(root)   ? "' leads through a link out of '"
                                                              : "' is outside '";
  std::error_code ignored;
  const bool is_link_to_folder = fs::is_symlink(path, ignored) && fs::is_directory(path, ignored);
  const bool is_hidden_file = !is_link_to_folder && walk.place.filename().native().starts_with('.');
  const fs::path needed =
      is_link_to_folder || is_hidden_file ? walk.place : walk.place.parent_path();
  return Error("'", path, cause, root[0].string(), "'")
      .as(Error::Kind::Missing)
      .hint(rules->chosen.empty() ? "a model or a test may read only what is visible in its git "
                                    "work tree, or else in its folder"
                                  : "--confine keeps models and tests inside that folder")
      .hint("if you trust it, add --allow ", needed.string());
}

}  // namespace

Confinement::Confinement(const Options& options) {
  if (std::error_code ignored; !options.root.empty() && !fs::is_directory(options.root, ignored))
    throw Error("--confine needs a folder, and '", options.root, "' is none");
  rules.emplace();
  if (!options.root.empty()) rules->chosen = {Walk(options.root).place};
  for (const std::string& folder : options.allowed) rules->allowed.push_back(Walk(folder).place);
  rules->arguments = options.arguments;
}

Confinement::~Confinement() { rules.reset(); }

void trust_source(const std::string& name) {
  if (!rules) return;
  const std::lock_guard lock(rules->mutex);
  rules->trusted.insert(name);
}

void check_inside_root(const std::string& namer, const std::string& path) {
  if (!rules) return;
  const std::lock_guard lock(rules->mutex);
  if (rules->trusted.contains(namer) && !rules->roots.contains(namer)) return;
  const Root root = root_of(namer);
  if (const Walk walk(path); !walk.ends_in(root)) throw refusal(path, walk, root);
  rules->roots[path] = root;
}

void check_links_in_confinement(const std::string& path) {
  if (!rules || rules->chosen.empty()) return;
  if (const Walk walk(path); walk.takes_link_in(rules->chosen) && !walk.ends_in(rules->chosen))
    throw refusal(path, walk, rules->chosen);
}

std::string folder_to_allow_for(const std::string& file) {
  const std::string* folder = rules && rules->chosen.empty() ? folder_that_holds(file) : nullptr;
  return folder != nullptr && own_root(*folder)[0] != own_root(file)[0] ? *folder : "";
}

}  // namespace tsrun
