#include "io/tensors/tensor_files.h"

#include <array>

#include "io/file.h"
#include "io/images/image.h"
#include "io/sound/sound.h"
#include "io/tables/workbook.h"
#include "io/tensors/compression.h"
#include "io/tensors/data_file.h"
#include "io/tensors/formats.h"
#include "io/tensors/onnx_tensor.h"
#include "io/tensors/tensor_text.h"
#include "io/tensors/zip.h"
#include "io/text/encoding.h"

namespace tsrun {
namespace {

using Tensors = std::vector<NamedTensor>;

struct Format {
  std::string_view name;
  // For a format that can be read:
  bool (*recognises)(std::string_view bytes) = nullptr;
  StoredTensors (*read)(const TensorFile& file) = nullptr;
  // For one that can be written:
  std::string_view extension;
  Pieces (*write)(const Tensors& tensors) = nullptr;
  bool holds_one = false;
};

template <Tensor (*decode)(const Bytes&), StoredRows (*open_rows)(const Bytes&)>
StoredTensors read_one(const TensorFile& file) {
  return {{.load = [bytes = file.bytes] { return Literal{decode(bytes)}; },
           .open_rows = [bytes = file.bytes] { return open_rows(bytes); }}};
}

template <std::string (*print)(const Tensors&)>
Pieces write_text(const Tensors& tensors) {
  Pieces file;
  file.add(print(tensors));
  return file;
}

Pieces write_npy(const Tensors& tensors) { return encode_npy(tensors.front().tensor); }

template <ImageFormat format>
bool is_image(std::string_view bytes) {
  return image_format(bytes) == format;
}

template <Tensor (*decode)(std::string_view)>
StoredTensors read_media(const TensorFile& file) {
  const auto load = [bytes = file.bytes] {
    return Literal{decode(bytes.view()), true,
                   std::make_shared<const Tensor>(as_one_string(bytes))};
  };
  return {{std::nullopt, load}};
}

Tensor whole_image(std::string_view bytes) { return decode_upright(bytes); }
Tensor whole_sound(std::string_view bytes) { return decode_sound(bytes); }

StoredTensors read_onnx_tensor(const TensorFile& file) {
  return {{std::nullopt, [file] {
             return Literal{onnx::read_tensor(protobuf::Message(file.bytes), file.name)};
           }}};
}

std::string first_to_png(const Tensors& tensors) { return to_png(tensors.front().tensor); }

std::string first_as_wav(const Tensors& tensors) {
  const Tensor& tensor = tensors.front().tensor;
  if (tensor.dtype() != DType::String)
    throw Error("cannot write ", tensor.type(), " as sound without a sample rate")
        .hint("add --sample-rate N, or fetch the result of encode_wav");
  if (tensor.count() != 1 || !tensor.string_at(0).starts_with("RIFF"))
    throw Error("cannot write ", tensor.type(), " as sound: it is not one result of encode_wav");
  return std::string(tensor.string_at(0));
}

// The first that recognises a file reads it. safetensors starts with a length, which can look like
// any other format's signature.
constexpr std::array<Format, 11> formats = {{
    {".safetensors", is_safetensors, read_safetensors, ".safetensors", write_safetensors},
    {".npy", is_npy, read_one<decode_npy, npy_rows>, ".npy", write_npy, true},
    {".npz", is_zip, read_npz, ".npz", write_npz},
    {"IDX", is_idx, read_one<decode_idx, idx_rows>},
    {"PNG", is_image<ImageFormat::Png>, read_media<whole_image>, ".png", write_text<first_to_png>,
     true},
    {"JPEG", is_image<ImageFormat::Jpeg>, read_media<whole_image>},
    {"WebP", is_image<ImageFormat::WebP>, read_media<whole_image>},
    {"sound", is_sound, read_media<whole_sound>, ".wav", write_text<first_as_wav>, true},
    {"ONNX .pb", onnx::is_tensor, read_onnx_tensor},
    {"JSON, YAML", looks_like_text, read_text_tensors, ".json", write_text<to_json>},
    {"CSV", nullptr, nullptr, ".csv", write_text<to_csv>},
}};

StoredTensors list_by_format(TensorFile file) {
  if (is_gzip(file.bytes.view()) && !is_safetensors(file.bytes.view())) {
    file.bytes = gunzip(file.bytes);
  }
  const std::string_view bytes = file.bytes.view();
  if (bytes.empty()) throw Error("the file is empty");
  if (is_lfs_pointer(bytes)) {
    throw Error("this is a Git LFS pointer of ", bytes.size(), " bytes, not the file it stands for")
        .as(Error::Kind::Missing)
        .hint("fetch the real file with 'git lfs pull'");
  }
  if (!is_safetensors(bytes)) refuse_other_images(bytes);
  if (!has_extension(file.name, {".npz", ".safetensors"})) refuse_workbook(bytes);
  for (const Format& format : formats) {
    if (format.read != nullptr && format.recognises(bytes)) return format.read(file);
  }
  throw unknown_format(file);
}

/// Makes the errors of a tensor name it and its file.
template <class Result>
void name_in_errors(std::function<Result()>& read, const std::optional<std::string>& key,
                    const std::string& file) {
  if (!read) return;
  read = [load = std::move(read), key, file] {
    try {
      return load();
    } catch (Error& error) {
      if (key && !error.span()) error.within(cat("tensor '", *key, "'"));
      error.in_file(file);
      throw;
    }
  };
}

const StoredTensor& pick(const StoredTensors& tensors, const std::optional<std::string>& key) {
  if (tensors.empty()) throw Error("the file holds no tensor");
  if (!key && tensors.size() == 1) return tensors[0];
  if (!key && std::ranges::count(tensors, true, &StoredTensor::is_tensor) == 1)
    return *std::ranges::find(tensors, true, &StoredTensor::is_tensor);
  if (!tensors[0].key) {
    throw Error("the file holds one tensor without a name, so the key '", *key, "' picks nothing")
        .hint("leave the key out");
  }
  std::vector<std::string> keys;
  for (const StoredTensor& stored : tensors) {
    if (stored.key == key) return stored;
    keys.push_back(*stored.key);
  }
  if (key) {
    throw Error("the file has no tensor '", *key, "'")
        .hint(suggestion(*key, keys, "its keys are:"));
  }
  throw Error("the file holds ", keys.size(), " tensors: ", join_some(keys))
      .hint(R"(pick one by its key: {"file": ..., "key": )", json_string(keys[0]), "}");
}

std::vector<NamedLiteral> load_all(const StoredTensors& tensors, const std::string& path) {
  std::vector<NamedLiteral> literals;
  for (const StoredTensor& stored : tensors) {
    if (stored.is_tensor)
      literals.push_back({stored.key.value_or(bare_name(path)), stored.load(), stored.span});
  }
  return literals;
}

const Format& output_format(const std::string& path, std::size_t tensor_count) {
  const std::string lower = lower_case(path);
  std::vector<std::string> extensions;
  for (const Format& format : formats) {
    if (format.write == nullptr) continue;
    extensions.emplace_back(format.extension);
    if (!lower.ends_with(format.extension)) continue;
    if (!format.holds_one || tensor_count == 1) return format;
    throw Error("cannot write ", counted(tensor_count, "tensor"), " to '", path, "': a ",
                format.name, " file holds exactly one")
        .hint("write .npz or .safetensors, or fetch one tensor");
  }
  throw Error("cannot tell which format to write from the name '", path, "'")
      .hint("end it in one of: ", join(extensions));
}

}  // namespace

Error unknown_format(const TensorFile& file) {
  std::vector<std::string> names;
  for (const Format& format : formats) {
    if (format.read != nullptr) names.emplace_back(format.name);
  }
  names.emplace_back("and tables");
  const bool is_pickle = file.bytes.view().starts_with('\x80');
  return Error("this is not a tensor file: its ", counted(file.bytes.size, "byte"),
               is_pickle ? " look like a Python pickle, which is never loaded" : " match no format")
      .hint("tensors are read from ", join(names), ", gzipped or not");
}

StoredTensors list_tensors(const Bytes& bytes, const std::string& path, bool one_tensor_wanted) {
  try {
    StoredTensors tensors = list_by_format({display_name(path), bytes, one_tensor_wanted});
    for (StoredTensor& stored : tensors) {
      name_in_errors(stored.load, stored.key, display_name(path));
      name_in_errors(stored.open_rows, stored.key, display_name(path));
      name_in_errors(stored.read_head, stored.key, display_name(path));
    }
    return tensors;
  } catch (Error& error) {
    error.in_file(display_name(path));
    throw;
  }
}

const StoredTensor& pick_tensor(const StoredTensors& tensors, const std::string& path,
                                const std::optional<std::string>& key) {
  try {
    return pick(tensors, key);
  } catch (Error& error) {
    error.in_file(display_name(path));
    throw;
  }
}

std::string bare_name(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return name.substr(0, name.find('.', 1));
}

Tensor as_one_string(const Bytes& bytes) {
  std::vector<std::string> texts;
  texts.emplace_back(bytes.view());
  return Tensor::of_strings({}, std::move(texts));
}

std::vector<NamedLiteral> read_tensors(const std::string& path) {
  return load_all(DataFile(path).members(), path);
}

std::vector<NamedLiteral> decode_tensors(const Bytes& bytes, const std::string& path) {
  return load_all(list_tensors(bytes, path), path);
}

Literal read_tensor(const std::string& path, const std::optional<std::string>& key) {
  return DataFile(path).tensor(key);
}

void write_tensors(const std::string& path, const std::vector<NamedTensor>& tensors,
                   std::optional<std::int64_t> sample_rate) {
  Tensors distinct = without_repeats(tensors);
  const Format& format = output_format(path, distinct.size());
  Pieces file;
  try {
    if (sample_rate && distinct[0].tensor.dtype() == DType::String)
      throw Error("a result of encode_wav has its rate already").hint("leave out --sample-rate");
    if (sample_rate)
      distinct[0].tensor = Tensor::of_strings({}, {encode_wav(distinct[0].tensor, *sample_rate)});
    file = format.write(distinct);
  } catch (Error& error) {
    error.in_file(path);
    throw;
  }
  write_file(path, file.views());
}

void check_tensor_output(const std::string& path, std::size_t tensor_count) {
  output_format(path, tensor_count);
}

}  // namespace tsrun
