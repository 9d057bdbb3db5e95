#include "formats/other_files.h"

#include <filesystem>

#include "io/file.h"
#include "io/tensors/formats.h"

namespace tsrun {
namespace {

bool contains(std::string_view bytes, std::string_view piece) {
  return bytes.find(piece) != std::string_view::npos;
}

Error saved_model() {
  return Error("this is a TensorFlow SavedModel, which tsrun does not read")
      .hint(
          "freeze it to a GraphDef with convert_variables_to_constants_v2, or export it with "
          "python -m tf2onnx.convert --saved-model FOLDER --output model.onnx");
}

Error pytorch() {
  return Error("this is a PyTorch file or another Python pickle, which tsrun does not read")
      .hint("export the model with torch.onnx.export(model, example, \"model.onnx\")");
}

Error keras(std::string_view what) {
  return Error("this is ", what, ", which tsrun does not read")
      .hint("load it in Keras, and export it with model.export(\"model.onnx\", format=\"onnx\")");
}

Error tensors(std::string_view what) {
  return Error("this is ", what, ": it holds tensors, not a model")
      .hint("give it after a model, with -i NAME=@FILE, --feeds FILE or --restore FILE");
}

/// Version 1, and then a message. An ONNX model of that version has its producer's name there.
bool is_saved_model(std::string_view bytes) {
  if (bytes.starts_with("saved_model_schema_version")) return true;
  if (!bytes.starts_with("\x08\x01\x12")) return false;
  std::size_t last_of_length = 3;
  while (last_of_length < bytes.size() && (bytes[last_of_length] & 0x80) != 0) ++last_of_length;
  return last_of_length + 1 < bytes.size() && bytes[3] != 0 &&
         (bytes[last_of_length + 1] == '\x0a' || bytes[last_of_length + 1] == '\x12');
}

/// The names of its members stand at its end, and the first also at its start.
Error identify_zip(std::string_view bytes) {
  constexpr std::size_t reach = 1 << 20;
  const auto has_member = [&](std::string_view name) {
    return contains(bytes.substr(0, 512), name) ||
           contains(bytes.substr(bytes.size() - std::min(bytes.size(), reach)), name);
  };
  if (has_member(".pkl") || has_member("serialized_exported_program")) return pytorch();
  if (has_member("model.weights.h5")) return keras("a Keras model");
  if (has_member(".npy")) return tensors("a NumPy .npz archive");
  return Error("this is a zip archive, not a model").hint("unpack it first");
}

}  // namespace

std::optional<Error> identify_other_file(std::string_view bytes) {
  if (is_lfs_pointer(bytes)) {
    return Error("this is a Git LFS pointer, not the model itself")
        .hint("fetch the model with `git lfs pull`, or download it directly");
  }
  if (is_saved_model(bytes)) return saved_model();
  if (bytes.starts_with("PK\x03\x04")) return identify_zip(bytes);
  if (bytes.starts_with("\x89HDF\r\n")) return keras("an HDF5 file, such as a Keras model");
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3" && bytes[3] == 0) {
    return Error("this is a TensorFlow Lite model, which tsrun does not read")
        .hint("convert it with python -m tf2onnx.convert --tflite FILE --output model.onnx");
  }
  if (is_npy(bytes)) return tensors("a NumPy .npy file");
  if (is_safetensors(bytes)) return tensors("a .safetensors file");
  if (bytes.size() >= 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5) return pytorch();
  if (bytes.starts_with("\x1f\x8b"))
    return Error("this is a gzip file, not a model").hint("unpack it first");
  return std::nullopt;
}

std::optional<Error> identify_other_folder(const std::string& path) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (std::error_code ignored;
        std::filesystem::exists(std::filesystem::path(path) / name, ignored))
      return saved_model();
  }
  return std::nullopt;
}

}  // namespace tsrun
