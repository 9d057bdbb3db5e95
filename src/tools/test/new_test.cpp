#include "tools/test/new_test.h"

#include "io/file.h"
#include "io/tensors/tensor_files.h"
#include "io/text/json_writer.h"
#include "tools/test/tensor_folder.h"

namespace tsrun {

void write_test_file(const std::string& path, const std::string& model, const NewCase& test) {
  const bool is_json = has_extension(path, {".json"});
  const std::string_view comma = is_json ? "," : "";
  const auto member = [&](std::string_view key, const std::string& value) {
    return cat(is_json ? json_string(key) : key, value.starts_with('\n') ? ":" : ": ", value);
  };
  TensorFolder folder(path);
  const auto map_of = [&](const std::vector<NamedTensor>& tensors, std::string_view kind) {
    std::vector<std::string> lines;
    for (const auto& [name, tensor] : without_repeats(tensors))
      lines.push_back(
          cat("\n      ", json_string(name), ": ", folder.spell(tensor, cat(kind, "-", name))));
    return is_json ? cat("{", join(lines, comma), "\n    }") : join(lines, comma);
  };
  std::vector<std::string> members = {member("name", json_string(test.name))};
  for (const auto& [key, json] : test.settings) members.push_back(member(key, json));
  if (!test.feeds.empty()) members.push_back(member("feeds", map_of(test.feeds, "feed")));
  if (!test.run.empty()) members.push_back(member("run", json_text(test.run)));
  members.push_back(member("expect", map_of(test.expect, "expect")));
  const std::string body = join(members, cat(comma, "\n    "));
  folder.write();
  write_file(path, {is_json ? cat("{\n  \"model\": ", json_string(model),
                                  ",\n  \"cases\": [{\n    ", body, "\n  }]\n}\n")
                            : cat("model: ", json_string(model), "\ncases:\n  - ", body, "\n")});
}

}  // namespace tsrun
