// Finding the files in a folder that the gem's Saver wrote; declared in checkpoint.h.

#include <charconv>
#include <filesystem>

#include "core/error.h"
#include "io/checkpoints/gem_values.h"
#include "io/checkpoints/saver.h"
#include "io/confinement.h"
#include "io/file.h"

namespace tsrun::tensor_stream {
namespace {

namespace fs = std::filesystem;
using Step = std::optional<std::int64_t>;

std::string checkpoint_name(Step step) {
  return step ? cat("model-", *step, "-.ckpt") : "model-.ckpt";
}

Step step_in(std::string_view name) {
  constexpr std::string_view start = "model-";
  std::int64_t step = 0;
  if (name.starts_with(start)) std::from_chars(name.begin() + start.size(), name.end(), step);
  return name == checkpoint_name(step) ? Step(step) : std::nullopt;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::error_code failure;
  std::vector<std::string> names;
  for (fs::directory_iterator entry(folder, failure); entry != fs::directory_iterator();
       entry.increment(failure)) {
    names.push_back(entry->path().filename());
  }
  if (!failure) return names;
  const bool is_missing = failure == std::errc::no_such_file_or_directory;
  throw Error("cannot read the folder '", folder, "': ", lower_case(failure.message()))
      .as(is_missing ? Error::Kind::Missing : Error::Kind::BadInput);
}

std::string named_checkpoint(const std::string& meta_path, const std::vector<std::string>& found) {
  const Doc meta = parse_document(read_source(meta_path));
  meta.as_map("model.meta");
  const Doc* step = field(meta, "gs");
  std::string name = checkpoint_name(step != nullptr ? Step(step->as_integer("'gs'")) : Step());
  if (std::ranges::find(found, name) != found.end()) return name;
  throw Error("this names the checkpoint '", name, "', which is not in the folder")
      .at(step != nullptr ? step->span() : meta.span())
      .as(Error::Kind::Missing)
      .hint(found.empty() ? "" : cat("the folder has: ", join_some(found)));
}

std::string latest_checkpoint(const std::string& folder, const std::vector<std::string>& found) {
  std::string latest = *std::ranges::max_element(found, {}, step_in);
  if (found.size() == 1 || step_in(latest)) return latest;
  throw Error("nothing tells which checkpoint is the latest: ", join_some(found))
      .in_file(folder)
      .hint("name model.yaml as the model, and the checkpoint with --restore");
}

}  // namespace

SaverFolder open_saver_folder(const std::string& path) {
  const auto inside = [&](std::string_view name) {
    std::string file = fs::path(path) / name;
    check_inside_root(path, file);
    return file;
  };
  std::vector<std::string> names = names_in(path);
  const bool has_model = std::ranges::count(names, "model.yaml") > 0;
  const bool has_meta = std::ranges::count(names, "model.meta") > 0;
  std::erase_if(names, [](const std::string& name) {
    return !name.ends_with(".ckpt") || name.starts_with('.');
  });
  std::ranges::sort(names);
  if (names.empty() && !has_model) {
    throw Error("'", path, "' is a folder, and not one that tensor_stream saved: it has no ",
                "model.yaml and no .ckpt file")
        .hint("name a file in it");
  }
  if (names.empty() && !has_meta) return {inside("model.yaml")};
  const std::string name =
      has_meta ? named_checkpoint(inside("model.meta"), names) : latest_checkpoint(path, names);
  return {inside("model.yaml"), inside(name), step_in(name)};
}

}  // namespace tsrun::tensor_stream
