#include "tools/test/discovery.h"

#include <algorithm>
#include <filesystem>

#include "core/pattern.h"
#include "formats/graphdef/reader.h"
#include "formats/onnx/reader.h"
#include "formats/other_files.h"
#include "formats/tensor_stream/reader.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/text/encoding.h"
#include "tools/test/onnx_suite.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

constexpr std::array document_extensions = {".json", ".yaml", ".yml"};

bool has_ending(const std::string& path, std::string_view before_extension) {
  const std::string name = lower_case(path);
  return std::ranges::any_of(document_extensions, [&](const char* extension) {
    return name.ends_with(cat(before_extension, extension));
  });
}

bool has_protobuf_ending(const std::string& path) {
  return has_extension(path, {".onnx", ".pb", ".pbtxt"});
}

bool mentions(const Bytes& bytes, std::string_view word) {
  return bytes.view().find(word) != std::string_view::npos;
}

bool is_protobuf_model(const Bytes& bytes) {
  return is_onnx_model(bytes.view()) || is_binary_graphdef(bytes.view()) ||
         is_text_graphdef(bytes.view());
}

void add_once(std::vector<std::string>& paths, const fs::path& path) {
  const std::string normal = path.lexically_normal().string();
  if (std::ranges::find(paths, normal) == paths.end()) paths.push_back(normal);
}

void add_doubtful(const fs::path& path, FoundFiles& found) {
  add_once(found.models, path);
  found.doubtful.insert(path.lexically_normal());
}

void classify_parsed(const std::string& path, const Doc& doc, FoundFiles& found) {
  const auto has = [&](const char* key) { return doc.find(key) != nullptr; };
  if (has("model") && has("cases") && doc.find("model")->is(Doc::Kind::String))
    return add_once(found.suites, path);
  if (has("nodes") || is_tensor_stream_model(doc)) {
    add_once(found.models, path);
  } else if (looks_like_model(doc)) {
    add_doubtful(path, found);
  }
  if (looks_like_model(doc) && find_near_key(doc, "tests") != nullptr) add_once(found.suites, path);
}

/// Folders hold other documents too, so one that does not parse counts as a broken model only if
/// it has a model's keys.
void classify_document(const std::string& path, const Bytes& bytes, FoundFiles& found) {
  try {
    std::vector<Error> duplicates;
    classify_parsed(path, parse_document(decode_source(path, bytes.view()), &duplicates), found);
  } catch (const Error&) {
    if (mentions(bytes, "nodes") && mentions(bytes, "tests")) {
      add_once(found.suites, path);
    } else if (mentions(bytes, "nodes:") || mentions(bytes, "\"nodes\"") ||
               mentions(bytes, ":op:")) {
      add_doubtful(path, found);
    }
  }
}

void classify(const std::string& path, FoundFiles& found) {
  if (std::error_code ignored; is_test_file(path) || fs::is_directory(path, ignored))
    return add_once(found.suites, path);
  Bytes bytes;
  try {
    bytes = read_file(path);
  } catch (const Error&) {
    return add_doubtful(path, found);
  }
  if (is_lfs_pointer(bytes.view())) return add_doubtful(path, found);
  if (!has_protobuf_ending(path)) return classify_document(path, bytes, found);
  // A .pb file may also be a tensor, and a .pbtxt file any message.
  if (is_protobuf_model(bytes)) return add_once(found.models, path);
  if (has_extension(path, {".onnx"})) add_doubtful(path, found);
}

/// Nobody named it, so it must lie under the root of what was named.
bool is_allowed(const std::string& named, const std::string& path, FoundFiles& found) {
  try {
    if (std::error_code ignored; fs::is_symlink(path, ignored)) check_inside_root(named, path);
    return true;
  } catch (const Error& error) {
    found.refused.emplace(fs::path(path).lexically_normal(), error);
    return false;
  }
}

std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (auto entry = fs::directory_iterator(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.')) entries.push_back(entry->path());
  }
  if (error) throw Error("cannot search the folder: ", error.message()).in_file(folder.string());
  std::ranges::sort(entries);
  return entries;
}

/// Without those that a pattern in the folder's .notests matches.
std::vector<fs::path> searched_entries(const fs::path& folder) {
  std::vector<fs::path> entries = visible_entries(folder);
  const fs::path list = folder / ".notests";
  if (std::error_code ignored; !fs::is_regular_file(fs::symlink_status(list, ignored)))
    return entries;
  for (const std::string& line : split(read_source(list)->text, '\n')) {
    const std::string_view pattern =
        std::string_view(line).substr(0, line.find_last_not_of(" \t\r/") + 1);
    std::erase_if(entries, [&](const fs::path& path) {
      return matches_pattern(pattern, path.filename().string());
    });
  }
  return entries;
}

/// Adds the JSON, YAML and protobuf files, the ONNX test folders, and the links to nothing that may
/// have been any of those. A folder that links lead to again is `seen`.
void add_candidates(const fs::path& folder, std::set<fs::path>& seen,
                    std::vector<std::string>& files, FoundFiles& found) {
  std::error_code ignored;
  if (!seen.insert(real_path(folder)).second) return;
  if (is_onnx_test(folder)) return files.push_back(folder);
  for (const fs::path& path : searched_entries(folder)) {
    const fs::file_status status = fs::status(path, ignored);
    const bool is_named_so = has_ending(path, "") || has_protobuf_ending(path);
    if (fs::is_directory(status)) {
      if (is_allowed(folder, path, found)) add_candidates(path, seen, files, found);
    } else if (fs::exists(status) ? fs::is_regular_file(status) && is_named_so
                                  : is_named_so || !path.has_extension()) {
      if (is_allowed(folder, path, found)) files.push_back(path);
    }
  }
}

/// Models in several formats may share a stem.
bool tests_another_model(const std::string& test_file, const std::string& model) {
  try {
    std::error_code missing;
    return !fs::equivalent(read_suite(test_file).model_path, model, missing) && !missing;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool is_test_file(const std::string& path) { return has_ending(path, ".test"); }

bool is_foreign_model(const std::string& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return !identify_other_folder(path);
  const Bytes bytes = read_file(path);
  return !identify_other_file(bytes.view()) &&
         (has_protobuf_ending(path) || is_protobuf_model(bytes) || mentions(bytes, ":op:"));
}

std::vector<std::string> test_files_of(const std::string& model) {
  std::vector<std::string> files;
  for (const char* extension : document_extensions) {
    for (const fs::path& test : {fs::path(model).replace_extension(cat(".test", extension)),
                                 fs::path(cat(model, ".test", extension))}) {
      if (std::error_code ignored;
          fs::exists(fs::symlink_status(test, ignored)) && !tests_another_model(test, model))
        add_once(files, test);
    }
  }
  return files;
}

void find_test_files(const std::string& path, FoundFiles& found) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    std::set<fs::path> seen;
    std::vector<std::string> files;
    add_candidates(path, seen, files, found);
    std::ranges::sort(files);
    for (const std::string& file : files) classify(file, found);
    return;
  }
  if (!fs::exists(path, ignored)) read_file(path);  // Throws, with a near name as a hint.
  add_once(found.suites, path);
  if (is_test_file(path)) return;
  add_doubtful(path, found);
  for (const std::string& test : test_files_of(path)) {
    if (is_allowed(path, test, found)) add_once(found.suites, test);
  }
}

}  // namespace tsrun
