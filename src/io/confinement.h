#pragma once

#include <string>
#include <vector>

// What a model or a test may read. Each file on the command line has a root: its git work tree, or
// else its folder. It may name only what is visible under that root, and passes the root on to the
// files that it names.

namespace tsrun {

/// The rule holds while one of these lives, which is for one command.
class Confinement {
 public:
  struct Options {
    std::string root;                    ///< Unless it is empty, it replaces every other.
    std::vector<std::string> allowed;    ///< Further folders.
    std::vector<std::string> arguments;  ///< A folder among them is the root of what it holds.
  };

  explicit Confinement(const Options& options);
  ~Confinement();
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
};

/// Marks a source as the user's own words, such as rows, which may name any file.
void trust_source(const std::string& name);

/// For a path that the file or folder `namer` names or holds. Throws if it leads out of the root,
/// whether or not it exists.
void check_inside_root(const std::string& namer, const std::string& path);

/// For any path, under a root that the user chose. The user may name what lies outside, but did not
/// make the links in that folder. Throws if one of those leads out.
void check_links_in_confinement(const std::string& path);

/// The folder that a command must allow if it names `file` in place of the folder that holds it.
/// Empty if the root would be the same.
std::string folder_to_allow_for(const std::string& file);

}  // namespace tsrun
