#include "batch/rows.h"

#include "core/file.h"
#include "formats/csv/columns.h"

namespace tsrun::batch {
namespace {

std::unique_ptr<RowSource> open_tensors(const RowInputs& inputs, const SourceOptions& options) {
  std::vector<NamedLiteral> tensors = read_tensors(options.path);
  for (const Pick& pick : options.picks)
    tensors.push_back({pick.input->name, read_tensor(options.path, pick.selection)});
  const bool is_archive = has_unpacked_extension(options.path, {".npz", ".safetensors"});
  if (tensors.size() == 1 && inputs.only() != nullptr &&
      (!is_archive || inputs.find(tensors[0].name) == nullptr))
    tensors[0].name = inputs.only()->name;
  return tensor_rows(inputs, options, tensors);
}

/// A bad first row must not pass for the header of a table.
bool looks_like_json(std::string_view start) {
  if (start.starts_with('{') || start.starts_with('[') || start.starts_with("//")) return true;
  const std::string_view second = start.substr(std::min(start.find('\n'), start.size()));
  // In a quoted cell, quotes are doubled.
  return (second.starts_with("\n{\"") && !second.starts_with("\n{\"\"")) ||
         (second.starts_with("\n[") && start.find('"') == std::string_view::npos);
}

bool is_json(const SourceOptions& options, csv::LineStream& stream) {
  if (!options.format.empty()) return options.format == "json";
  if (is_csv_path(options.path)) return false;
  if (has_unpacked_extension(options.path, {".jsonl", ".ndjson", ".json"})) return true;
  try {
    return looks_like_json(stream.peek());
  } catch (Error& error) {
    error.in_file(display_name(options.path));
    throw;
  }
}

}  // namespace

bool names_tensor_file(const SourceOptions& options) {
  return options.format.empty() &&
         has_unpacked_extension(options.path, {".npy", ".npz", ".safetensors", ".idx", "-ubyte"});
}

std::unique_ptr<RowSource> open_rows(const RowInputs& inputs, const SourceOptions& options) {
  if (names_tensor_file(options)) return open_tensors(inputs, options);
  auto stream = std::make_unique<csv::LineStream>(options.is_relayed ? "-" : options.path);
  const auto open = is_json(options, *stream) ? json_rows : table_rows;
  return open(inputs, options, std::move(stream));
}

}  // namespace tsrun::batch
