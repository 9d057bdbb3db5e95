#include "io/checkpoints/checkpoint.h"

#include <filesystem>

#include "core/error.h"
#include "io/checkpoints/saver.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/tensors/data_file.h"
#include "io/tensors/formats.h"
#include "io/tensors/tensor_files.h"

namespace tsrun {
namespace {

/// Counters are stored as int64 scalars, under names that start with this.
constexpr std::string_view counter_prefix = "__tsrun__/";
/// Headings are stored as uint8, since safetensors has no strings, with a zero between them.
constexpr std::string_view columns_prefix = "__tsrun__/columns/";

std::string file_of(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  if (const auto file = tensor_stream::open_saver_folder(path).checkpoint) return *file;
  throw Error("this folder holds no checkpoint").in_file(path);
}

void add_tensor(Checkpoint& checkpoint, const std::string& name, const Literal& literal) {
  const Tensor& tensor = literal.tensor;
  if (!name.starts_with(counter_prefix)) {
    checkpoint.entries[name] = {tensor.shape(),
                                literal.has_dtype ? std::optional(tensor.dtype()) : std::nullopt,
                                [literal](DType dtype) { return convert(literal, dtype); }};
  } else if (name.starts_with(columns_prefix) && tensor.dtype() == DType::UInt8) {
    checkpoint.columns[name.substr(columns_prefix.size())] =
        split(Bytes{tensor.storage(), tensor.bytes()}.view(), '\0');
  } else if (tensor.type() == TensorType{DType::Int64, {}}) {
    checkpoint.counters[name.substr(counter_prefix.size())] = tensor.elements<std::int64_t>()[0];
  } else {
    throw Error("'", name, "' must be int64[], not ", tensor.type()).in_file(checkpoint.path);
  }
}

void add_member(Checkpoint& checkpoint, const StoredTensor& stored) {
  const std::string name = stored.key.value_or(bare_name(checkpoint.path));
  try {
    add_tensor(checkpoint, name, stored.load());
  } catch (const Error& error) {
    if (!stored.key || name.starts_with(counter_prefix)) throw;
    checkpoint.entries[name] = {.load = [error](DType) -> Tensor { throw Error(error); },
                                .fault = std::current_exception()};
  }
}

}  // namespace

Checkpoint read_checkpoint(const std::string& path) {
  Checkpoint checkpoint{file_of(path)};
  // Held, so that the reader shares it.
  const Bytes contents = read_file(checkpoint.path);
  if (tensor_stream::is_checkpoint(contents.view())) {
    for (auto& [name, shape, load, dtype] : tensor_stream::read_checkpoint(checkpoint.path)) {
      if (dtype) add_tensor(checkpoint, name, {load(*dtype)});
      if (!dtype) checkpoint.entries[name] = {std::move(shape), std::nullopt, std::move(load)};
    }
  } else {
    for (const StoredTensor& stored : DataFile(checkpoint.path).members())
      add_member(checkpoint, stored);
  }
  return checkpoint;
}

void check_checkpoint_name(const std::string& path) {
  require_extension(path, "a checkpoint is an archive of tensors",
                    {".safetensors", ".npz", ".json", ".ckpt"});
}

void write_checkpoint(const std::string& path, std::vector<NamedTensor> variables,
                      const Checkpoint::Counters& counters, const Checkpoint::Columns& columns) {
  const InRole role(FileRole::Checkpoint);
  for (const auto& [name, value] : counters)
    variables.push_back({cat(counter_prefix, name), Tensor::scalar(value)});
  for (const auto& [input, headings] : columns) {
    const std::string text = join(headings, {"\0", 1});
    Tensor bytes({DType::UInt8, {std::ssize(text)}});
    std::ranges::copy(text, bytes.elements<std::uint8_t>().begin());
    variables.push_back({cat(columns_prefix, input), std::move(bytes)});
  }
  if (has_extension(path, {".npz", ".json"})) return write_tensors(path, variables);
  if (has_extension(path, {".ckpt"}))
    return write_file(path, {tensor_stream::checkpoint_text(variables, true)}, Flush::ToDisk);
  write_file(path, write_safetensors(variables).views(), Flush::ToDisk);
}

}  // namespace tsrun
