// Files that hold no tensors, as an input takes them; declared in tensor_files.h.

#include "io/csv/columns.h"
#include "io/images/image.h"
#include "io/parquet/reader.h"
#include "io/sound/sound.h"
#include "io/tensors/compression.h"
#include "io/tensors/formats.h"
#include "io/tensors/onnx_tensor.h"
#include "io/text/encoding.h"

namespace tsrun {
namespace {

/// A tokenizer.json is a map too, but of other things.
bool is_document_of_tensors(const Bytes& bytes, const std::string& path) {
  const StoredTensors members = list_tensors(bytes, path, true);
  try {
    for (const StoredTensor& member : members) {
      if (member.key) member.load();
    }
  } catch (const Error&) {
    return false;
  }
  return true;
}

bool holds_tensors(const Bytes& bytes, const std::string& path) {
  const std::string_view content = bytes.view();
  if (is_csv_path(path) || parquet::is_parquet_path(path) || is_npy(content) ||
      is_safetensors(content) || has_unpacked_extension(path, {".npy", ".npz", ".safetensors"}) ||
      (has_extension(path, {".pb"}) && onnx::is_tensor(content)))
    return true;
  const bool is_piped_document = (is_standard_input(path) || is_pipe_name(path)) &&
                                 (content.find_first_of("[{\"") == 0 || is_gzip(content));
  return (is_piped_document || has_unpacked_extension(path, {".json", ".yaml", ".yml"})) &&
         is_document_of_tensors(bytes, path);
}

/// The byte-order mark that an editor has put before a text is no part of it.
Tensor file_as_string(const Bytes& bytes, const std::string& path) {
  if (!has_extension(path, {".txt"}) || encoding_of(bytes.view()).mark.empty())
    return as_one_string(bytes);
  return Tensor::of_strings({}, {decode_source(path, bytes.view())->text});
}

/// The size that is declared for the last of at least `rank` axes, if it is from 1 to `most`.
std::optional<std::int64_t> declared_channels(const DeclaredType& type, std::size_t rank,
                                              std::int64_t most) {
  if (!type.shape || type.shape->size() < rank) return std::nullopt;
  const std::int64_t size = type.shape->back().size.value_or(0);
  return size >= 1 && size <= most ? std::optional(size) : std::nullopt;
}

/// A grey picture loses its last axis for an input such as [N, 28, 28] or [1, 1, 28, 28].
Tensor picture_for(std::string_view bytes, const DeclaredType& type) {
  const std::optional<std::int64_t> channels = declared_channels(type, 3, 4);
  Tensor picture = decode_upright(bytes, static_cast<int>(channels.value_or(0)));
  if (channels || picture.shape()[2] != 1 || !type.shape || type.shape->size() < 2) return picture;
  const std::vector<Dimension>& axes = *type.shape;
  if (axes.size() > 2 && !axes.back().size) return picture;
  // An open first axis is that of the batch, which one sample lacks.
  const bool has_batch = axes.size() > 2 && !axes[0].size;
  Shape shape(axes.size() - (has_batch ? 3 : 2), 1);
  shape.insert(shape.end(), {picture.shape()[0], picture.shape()[1]});
  return picture.reshaped(shape);
}

Tensor sound_for(std::string_view bytes, const DeclaredType& type) {
  if (!type.shape || type.shape->size() != 1)
    return decode_sound(bytes, {}, declared_channels(type, 2, 2));
  const Tensor mono = decode_sound(bytes, {}, 1);
  return mono.reshaped({mono.count()});
}

}  // namespace

std::optional<Literal> read_for_input(const Bytes& bytes, const std::string& path,
                                      const DeclaredType& type) {
  const std::string_view content = bytes.view();
  if (type.dtype == DType::String) {
    if (holds_tensors(bytes, path)) return std::nullopt;
    return Literal{
        file_as_string(bytes, path).reshaped(Shape(type.shape ? type.shape->size() : 0, 1))};
  }
  if (is_safetensors(content)) return std::nullopt;
  try {
    if (is_sound(content)) return Literal{sound_for(content, type)};
    if (!image_format(content)) return std::nullopt;
    return Literal{picture_for(content, type), true,
                   std::make_shared<const Tensor>(as_one_string(bytes))};
  } catch (Error& error) {
    error.in_file(display_name(path));
    throw;
  }
}

}  // namespace tsrun
