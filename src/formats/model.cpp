#include "formats/model.h"

#include <filesystem>

#include "formats/graphdef/reader.h"
#include "formats/native/reader.h"
#include "formats/onnx/reader.h"
#include "formats/other_files.h"
#include "formats/tensor_stream/pbtxt.h"
#include "formats/tensor_stream/reader.h"
#include "frontend/size_limits.h"
#include "io/checkpoints/saver.h"
#include "io/file.h"
#include "io/tensors/onnx_tensor.h"
#include "io/text/encoding.h"

namespace tsrun {
namespace {

Error unknown_binary(const Bytes& bytes) {
  if (onnx::is_tensor(bytes.view())) {
    return Error("this is an ONNX .pb file: it holds a tensor, not a model")
        .hint("give it after a model, with -i NAME=@FILE");
  }
  return Error("this is a binary file, but neither an ONNX model nor a GraphDef");
}

Model read_model_file(const std::string& path) {
  const Bytes bytes = read_file(path);
  if (std::optional<Error> other = identify_other_file(bytes.view()))
    throw other->in_file(display_name(path));
  if (is_onnx_model(bytes.view())) return read_onnx_model(bytes, path);
  if (is_binary_graphdef(bytes.view())) return read_binary_graphdef(bytes, path);
  if (!looks_like_text(bytes.view())) throw unknown_binary(bytes).in_file(display_name(path));
  return read_model(decode_source(display_name(path), bytes.view()));
}

}  // namespace

Model read_model(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    if (std::optional<Error> other = identify_other_folder(path)) throw other->in_file(path);
    const tensor_stream::SaverFolder folder = tensor_stream::open_saver_folder(path);
    Model model = read_model(folder.model);
    model.graph.checkpoint = folder.checkpoint.value_or("");
    return model;
  }
  Model model = read_model_file(path);
  model.graph.file = display_name(path);
  return model;
}

Model read_model(const SourcePtr& source) {
  if (is_text_graphdef(source->text)) {
    return tensor_stream::is_gem_pbtxt(source->text)
               ? read_tensor_stream_model(tensor_stream::read_gem_pbtxt(source))
               : read_text_graphdef(source);
  }
  std::vector<Error> duplicates;
  const Doc doc = parse_document(source, &duplicates);
  Model model =
      is_tensor_stream_model(doc) ? read_tensor_stream_model(doc) : read_native_model(doc);
  check_calls(model.graph);
  model.problems.insert(model.problems.end(), duplicates.begin(), duplicates.end());
  sort_by_place(model.problems);
  return model;
}

Model require_valid(Model model) {
  if (!model.problems.empty()) throw ErrorList(std::move(model.problems));
  return model;
}

void sort_by_place(std::vector<Error>& errors) {
  std::ranges::stable_sort(errors, {}, [](const Error& error) { return error.span().begin; });
}

}  // namespace tsrun
