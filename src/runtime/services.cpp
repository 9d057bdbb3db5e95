#include "runtime/services.h"

#include "core/error.h"
#include "io/checkpoints/checkpoint.h"
#include "io/checkpoints/saver.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {

Services make_services(std::function<void(std::string_view)> print, const std::string& model,
                       std::set<std::string> writable) {
  Services services;
  services.show = [](const Tensor& tensor) { return to_text(tensor); };
  services.print = print ? std::move(print) : [](std::string_view /*line*/) {};
  services.save = [writable](const std::string& path, const std::vector<NamedTensor>& variables) {
    if (!writable.contains(path)) {
      throw Error("a model may write only to a path on the command line, and '", path, "' is not")
          .hint("feed the file's name with -i, or use --save FILE");
    }
    require_extension(path, "save_variables writes a checkpoint",
                      {".ckpt", ".yaml", ".yml", ".safetensors", ".npz", ".json"});
    if (has_extension(path, {".safetensors", ".npz", ".json"}))
      return write_checkpoint(path, variables, {});
    const InRole role(FileRole::Checkpoint);
    write_file(path, {tensor_stream::checkpoint_text(variables)});
  };
  services.load = [model, writable = std::move(writable)](
                      const std::string& path, const std::string& name,
                      std::optional<DType> dtype) -> std::optional<Tensor> {
    if (!writable.contains(path)) check_inside_root(model, path);
    const InRole role(writable.contains(path) ? FileRole::Checkpoint : FileRole::Plain);
    const Checkpoint checkpoint = read_checkpoint(path);
    const auto found = checkpoint.entries.find(name);
    if (found == checkpoint.entries.end()) return std::nullopt;
    return found->second.load(dtype.value_or(found->second.dtype.value_or(DType::Float32))).clone();
  };
  return services;
}

}  // namespace tsrun
