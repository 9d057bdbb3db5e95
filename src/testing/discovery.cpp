#include "testing/discovery.h"

#include <algorithm>
#include <filesystem>

#include "core/file.h"
#include "formats/graphdef/reader.h"
#include "formats/onnx/reader.h"
#include "formats/tensor_stream/reader.h"
#include "testing/onnx_suite.h"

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
  const std::string name = lower_case(path);
  return name.ends_with(".onnx") || name.ends_with(".pb") || name.ends_with(".pbtxt");
}

/// A .pb file may also be a tensor.
bool is_protobuf_model(const std::string& path) {
  const Bytes bytes = read_file(path);
  return is_onnx_model(bytes.view()) || is_binary_graphdef(bytes.view()) ||
         is_text_graphdef(bytes.view());
}

void add_once(std::vector<std::string>& paths, const fs::path& path) {
  const std::string normal = path.lexically_normal().string();
  if (std::ranges::find(paths, normal) == paths.end()) paths.push_back(normal);
}

/// Folders hold other documents too, so one that does not parse counts as a broken model only if
/// it has a model's keys.
void classify_document(const std::string& path, FoundFiles& found) {
  const Bytes bytes = read_file(path);
  try {
    std::vector<Error> duplicates;
    const Doc doc = parse_document(decode_source(path, bytes.view()), &duplicates);
    if (doc.find("nodes") != nullptr || is_tensor_stream_model(doc)) add_once(found.models, path);
    if (doc.find("nodes") != nullptr && doc.find("tests") != nullptr) add_once(found.suites, path);
  } catch (const Error&) {
    const auto mentions = [&](std::string_view word) {
      return bytes.view().find(word) != std::string_view::npos;
    };
    if (mentions("nodes") && mentions("tests")) add_once(found.suites, path);
  }
}

/// The JSON, YAML and protobuf files, and ONNX test folders.
std::vector<std::string> documents_in(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (auto entry = fs::recursive_directory_iterator(folder, error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_directory(ignored) && is_onnx_test(entry->path())) {
      entry.disable_recursion_pending();
      files.push_back(entry->path().string());
    } else if (entry->is_regular_file(ignored) &&
               (has_ending(entry->path(), "") || has_protobuf_ending(entry->path()))) {
      files.push_back(entry->path().string());
    }
  }
  if (error) throw Error("cannot search the folder: ", error.message()).in_file(folder);
  std::ranges::sort(files);
  return files;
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

void find_test_files(const std::string& path, FoundFiles& found) {
  std::error_code ignored;
  if (is_onnx_test(path)) return add_once(found.suites, path);
  if (fs::is_directory(path, ignored)) {
    for (const std::string& file : documents_in(path)) {
      if (is_test_file(file) || fs::is_directory(file, ignored)) {
        add_once(found.suites, file);
      } else if (has_protobuf_ending(file)) {
        if (is_protobuf_model(file)) add_once(found.models, file);
      } else {
        classify_document(file, found);
      }
    }
    return;
  }
  if (!fs::exists(path, ignored)) read_file(path);  // Throws, with a near name as a hint.
  add_once(found.suites, path);
  if (is_test_file(path)) return;
  add_once(found.models, path);
  for (const char* extension : document_extensions) {
    for (const fs::path& test : {fs::path(path).replace_extension(cat(".test", extension)),
                                 fs::path(cat(path, ".test", extension))}) {
      if (fs::exists(test, ignored) && !tests_another_model(test, path))
        add_once(found.suites, test);
    }
  }
}

}  // namespace tsrun
