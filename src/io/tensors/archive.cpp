#include "io/tensors/archive.h"

#include <map>

#include "io/document/document.h"
#include "io/tensors/stored_rows.h"

namespace tsrun {
namespace {

StoredTensors members_of(const std::string& path) {
  StoredTensors tensors = list_tensors(read_file(path), path);
  std::erase_if(tensors, [](const StoredTensor& tensor) { return !tensor.is_tensor; });
  if (tensors.size() == 1 && !tensors[0].key)
    throw Error("'", path, "' holds one tensor without a key, so it is no archive")
        .hint("name it with `file` in place of `archive`");
  return tensors;
}

StoredTensors members_of_shards(const Doc& weight_map) {
  std::map<std::string, std::map<std::string, StoredTensor>> shards;
  StoredTensors tensors;
  for (const Doc::Entry& entry : weight_map.as_map("'weight_map'")) {
    const std::string path = named_at(entry.value.span(), entry.value.as_string("a shard"));
    try {
      const auto [shard, is_new] = shards.try_emplace(path);
      for (const StoredTensor& tensor : is_new ? members_of(path) : StoredTensors())
        shard->second.emplace(*tensor.key, tensor);
      if (!shard->second.contains(entry.name()))
        throw Error("the shard '", path, "' has no tensor '", entry.name(), "'");
      tensors.push_back(shard->second.at(entry.name()));
    } catch (Error& error) {
      error.at(entry.value.span());
      throw;
    }
  }
  return tensors;
}

TypeAndSize type_and_size(const StoredTensor& tensor) {
  if (tensor.read_head) return tensor.read_head();
  const TensorType type =
      tensor.open_rows ? tensor.open_rows().type() : tensor.load().tensor.type();
  return {type, type.bytes()};
}

}  // namespace

StoredTensors open_archive(const std::string& path) {
  if (!has_extension(path, {".json"})) return members_of(path);
  const Doc doc = parse_document(read_source(path));
  const Doc* weight_map = doc.find("weight_map");
  return weight_map != nullptr ? members_of_shards(*weight_map) : members_of(path);
}

Literal load_when_read(const StoredTensor& tensor) {
  if (!tensor.read_head) return tensor.load();
  return {
      Tensor::deferred(tensor.read_head().first, [load = tensor.load] { return load().tensor; })};
}

std::vector<ArchiveMember> describe_archive(const std::string& path) {
  std::vector<ArchiveMember> members;
  for (const StoredTensor& tensor : open_archive(path)) {
    ArchiveMember& member = members.emplace_back(ArchiveMember{*tensor.key});
    try {
      std::tie(member.type, member.bytes) = type_and_size(tensor);
    } catch (const Error& error) {
      member.problem = error.message();
    }
  }
  return members;
}

}  // namespace tsrun
