#include "runtime/services.h"

#include "core/confinement.h"
#include "core/error.h"
#include "core/file.h"
#include "formats/checkpoint.h"
#include "formats/tensor_stream/checkpoint.h"
#include "formats/tensors/tensor_text.h"

namespace tsrun {

Services make_services(std::function<void(std::string_view)> print,
                       std::set<std::string> writable) {
  Services services;
  services.show = [](const Tensor& tensor) { return to_text(tensor); };
  services.print = print ? std::move(print) : [](std::string_view /*line*/) {};
  services.save = [writable](const std::string& path, const std::vector<NamedTensor>& variables) {
    if (!writable.contains(path)) {
      throw Error("a model may write only to a path on the command line, and '", path, "' is not")
          .hint("feed the file's name with -i, or use --save FILE");
    }
    if (has_extension(path, {".safetensors"})) return write_checkpoint(path, variables, {});
    write_file(path, {tensor_stream::checkpoint_text(variables)});
  };
  services.load = [writable = std::move(writable)](
                      const std::string& path, const std::string& name,
                      std::optional<DType> dtype) -> std::optional<Tensor> {
    if (!writable.contains(path)) check_inside_confinement(path);
    const Checkpoint checkpoint = read_checkpoint(path);
    const auto found = checkpoint.entries.find(name);
    if (found == checkpoint.entries.end()) return std::nullopt;
    return found->second.load(dtype.value_or(found->second.dtype.value_or(DType::Float32))).clone();
  };
  return services;
}

}  // namespace tsrun
