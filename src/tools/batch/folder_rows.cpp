// The files under a folder as rows; declared in rows.h.

#include <filesystem>
#include <set>

#include "io/file.h"
#include "io/file_ledger.h"
#include "io/tensors/tensor_files.h"
#include "tools/batch/rows.h"

namespace tsrun::batch {
namespace {

namespace fs = std::filesystem;

bool names_row_file(std::string_view name) {
  return has_extension(name, {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".wav", ".flac", ".ogg",
                              ".oga", ".opus", ".mp3", ".aif", ".aiff", ".caf", ".au"}) ||
         has_unpacked_extension(name, {".npy", ".npz", ".safetensors", ".idx", ".pb"});
}

/// To pass these over in silence would lose what the user takes for rows.
bool names_unread_media(std::string_view name) {
  return has_extension(name, {".gif", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".avif", ".jxl",
                              ".m4a", ".aac", ".wma"});
}

/// Goes through the paths under a folder in the order of their bytes. It holds only the names in
/// the folders that it is within.
class FolderWalk {
 public:
  explicit FolderWalk(fs::path top) : top_(std::move(top)) { enter(""); }

  /// Relative to the top.
  std::optional<std::string> next() {
    while (!levels_.empty()) {
      Level& level = levels_.back();
      if (level.done == level.names.size()) {
        levels_.pop_back();
        continue;
      }
      std::string path = level.prefix + level.names[level.done++];
      if (!path.ends_with('/')) return path;
      enter(path);
    }
    return std::nullopt;
  }

  double progress() const {
    double done = 1;
    for (auto level = levels_.rbegin(); level != levels_.rend(); ++level)
      done =
          (static_cast<double>(level->done) - 1 + done) / std::max<double>(level->names.size(), 1);
    return std::max(done, 0.0);
  }

 private:
  struct Level {
    std::string prefix;
    std::string real;
    std::vector<std::string> names;  ///< Those of folders end in a slash.
    std::size_t done = 0;
  };

  void enter(const std::string& prefix) {
    const fs::path folder = top_ / prefix;
    Level level{prefix, real_path(folder)};
    if (std::ranges::count(levels_, level.real, &Level::real) > 0)
      return;  // A link that leads back.
    std::error_code failure;
    for (fs::directory_iterator entry(folder, failure);
         !failure && entry != fs::directory_iterator(); entry.increment(failure)) {
      const std::string name = entry->path().filename();
      std::error_code ignored;
      if (name.starts_with('.') || name == "__MACOSX" || entry->is_other(ignored)) continue;
      level.names.push_back(entry->is_directory(ignored) ? name + "/" : name);
    }
    if (failure)
      throw Error("cannot read the folder: ", system_reason(failure.value()))
          .in_file(folder.string());
    std::ranges::sort(level.names);
    levels_.push_back(std::move(level));
  }

  fs::path top_;
  std::vector<Level> levels_;
};

Field read_row_file(const RowInput& input, const std::string& path) {
  // No output of `batch` can have the name of such a file.
  const InRole role(FileRole::Exempt);
  const Bytes bytes = read_file(path);
  const std::optional<Literal> whole = read_for_input(bytes, path, input.type);
  if (whole)
    return input.type.dtype == DType::String ? fit_text(input, whole->tensor)
                                             : fit_value(input, *whole);
  const StoredTensors members = list_tensors(bytes, path, true);
  const auto named = std::ranges::find(members, input.name, &StoredTensor::key);
  return fit_value(input,
                   (named != members.end() ? *named : pick_tensor(members, path, {})).load());
}

class FolderRows : public RowSource {
 public:
  FolderRows(const RowInput& input, const SourceOptions& options)
      : input_(input), options_(options), walk_(options.path) {
    for (const std::string& name : options.kept) {
      if (name != kept_names_[0])
        throw Error("the files of a folder have no column '", name, "' to keep");
    }
  }

  bool next() override {
    while (std::optional<std::string> found = walk_.next()) {
      path_ = std::move(*found);
      if (names_row_file(path_)) {
        ++number_;
        return true;
      }
      if (names_unread_media(path_)) warn_of_kind();
    }
    return false;
  }

  void read(Row& row) override {
    row.kept = {{path_}};
    if (options_.path_input != nullptr)
      row.fields = {fit_text(*options_.path_input, Tensor::of_strings({}, {path_}))};
    row.file = whole_path();
    row.load = [&input = input_, file = row.file] { return read_row_file(input, file); };
  }

  const std::vector<std::string>& kept_names() const override { return kept_names_; }
  bool names_rows() const override { return true; }
  const std::string& name() const override { return options_.path; }
  std::int64_t line() const override { return number_; }
  bool is_ready() override { return true; }
  std::optional<double> progress() const override { return walk_.progress(); }

 private:
  std::string whole_path() const { return fs::path(options_.path) / path_; }

  void warn_of_kind() {
    const std::string extension = lower_case(path_.substr(path_.rfind('.')));
    if (warned_of_.insert(extension).second)
      options_.warn(whole_path(), cat(extension, " files are not read, so all are passed over"));
  }

  const RowInput& input_;
  const SourceOptions& options_;
  FolderWalk walk_;
  std::vector<std::string> kept_names_ = {"path"};
  std::set<std::string> warned_of_;
  std::string path_;
  std::int64_t number_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> folder_rows(const RowInputs& inputs, const SourceOptions& options) {
  return std::make_unique<FolderRows>(only_input(inputs, options, "a file of a folder"), options);
}

}  // namespace tsrun::batch
