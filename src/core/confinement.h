#pragma once

#include <filesystem>
#include <string>

namespace tsrun {

/// While it lives, models and tests cannot reach files outside a folder. "" confines nothing.
class Confinement {
 public:
  explicit Confinement(const std::string& folder);
  ~Confinement();
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;

 private:
  std::filesystem::path outer_;
};

/// For a path that a file names. Throws if it leads out of the folder, whether or not it exists.
void check_inside_confinement(const std::string& path);

/// For any path. The user may name what lies outside, but did not choose the links in the folder.
/// Throws if one of those leads out.
void check_links_in_confinement(const std::string& path);

}  // namespace tsrun
