#include "tools/test/tensor_folder.h"

#include <filesystem>

#include "core/text.h"
#include "io/file.h"
#include "io/tensors/tensor_files.h"
#include "io/tensors/tensor_text.h"
#include "tools/test/discovery.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t most_elements_in_text = 64;
constexpr std::size_t longest_label = 100;

std::string file_name_for(const std::string& label) {
  std::string name = label.substr(0, longest_label);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return name;
}

/// A model that carries cases gives way to a test file of its name.
std::string folder_name_for(const fs::path& file) {
  const bool is_test = is_test_file(file);
  const std::string stem = is_test ? file.stem().stem() : file.stem();
  for (const char* ending : {".test.json", ".test.yaml", ".test.yml", ".json", ".yaml", ".yml"}) {
    const std::string rival = stem + ending;
    if (std::error_code ignored; rival != file.filename() && (!is_test || is_test_file(rival)) &&
                                 fs::exists(file.parent_path() / rival, ignored))
      return file.filename().string() + ".data";
  }
  return stem + ".data";
}

}  // namespace

TensorFolder::TensorFolder(std::string test_file)
    : test_file_(std::move(test_file)), name_(folder_name_for(test_file_)) {}

bool TensorFolder::holds(const std::string& relative) const {
  std::error_code ignored;
  return fs::weakly_canonical(beside(test_file_, relative), ignored).parent_path() ==
         fs::weakly_canonical(fs::absolute(test_file_, ignored).parent_path(), ignored) / name_;
}

std::string TensorFolder::spell(const Tensor& tensor, const std::string& label, bool states_dtype) {
  if (tensor.count() > most_elements_in_text && tensor.dtype() != DType::String)
    return cat(R"({"file": )", json_string(add_file({{label, tensor}}, label, ".npy")), "}");
  std::string data;
  append_json_data(data, tensor);
  if (!states_dtype && tensor.count() > 0) return data;
  return cat(R"({"dtype": ")", tensor.dtype(), R"(", "shape": )", tensor.shape(), R"(, "data": )",
             data, "}");
}

std::string TensorFolder::add_file(std::vector<NamedTensor> tensors, const std::string& label,
                                   std::string_view extension) {
  for (int number = 1;; ++number) {
    std::string relative =
        cat(name_, "/", file_name_for(label), number > 1 ? cat("-", number) : "", extension);
    const std::string path = beside(test_file_, relative);
    const auto is_it = [&](const auto& file) { return file.first == path; };
    if (std::error_code ignored; fs::exists(path, ignored) || std::ranges::any_of(files_, is_it))
      continue;
    files_.emplace_back(path, std::move(tensors));
    return relative;
  }
}

void TensorFolder::replace_file(const std::string& relative, std::vector<NamedTensor> tensors) {
  files_.emplace_back(beside(test_file_, relative), std::move(tensors));
}

void TensorFolder::write() const {
  for (const auto& [path, tensors] : files_) {
    std::error_code ignored;  // Writing then says what is wrong.
    fs::create_directories(fs::path(path).parent_path(), ignored);
    write_tensors(path, tensors);
  }
}

}  // namespace tsrun
