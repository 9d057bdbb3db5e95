#include "tools/batch/rows.h"

#include <filesystem>

#include "io/file.h"
#include "io/parquet/reader.h"
#include "io/tensors/data_file.h"

namespace tsrun::batch {
namespace {

/// The only tensor of a file feeds the only input, unless it has the name of another.
bool feeds_only_input(const StoredTensors& members, const RowInputs& inputs) {
  if (inputs.only() == nullptr || std::ranges::count(members, true, &StoredTensor::is_tensor) != 1)
    return false;
  const auto& key = std::ranges::find(members, true, &StoredTensor::is_tensor)->key;
  return !key ||
         (inputs.find(*key) == nullptr && std::ranges::count(inputs.names_in_model(), *key) == 0);
}

std::unique_ptr<RowSource> open_tensors(const RowInputs& inputs, const SourceOptions& options) {
  const DataFile file(options.path);
  const StoredTensors members = file.members();
  const bool renames = options.picks.empty() && feeds_only_input(members, inputs);
  std::vector<NamedLiteral> tensors;
  for (const StoredTensor& stored : members) {
    const std::string name = renames && stored.is_tensor
                                 ? inputs.only()->name
                                 : stored.key.value_or(bare_name(options.path));
    const RowInput* input = inputs.find(name);
    const bool feeds =
        input != nullptr && std::ranges::count(options.picks, input, &Pick::input) == 0;
    // The others lend only their names, to messages.
    const bool is_wanted =
        feeds || std::ranges::count(options.kept, name) > 0 ||
        (options.keeps_all_but && std::ranges::count(*options.keeps_all_but, name) == 0);
    tensors.push_back({name, is_wanted ? stored.load() : Literal()});
  }
  for (const Pick& pick : options.picks)
    tensors.push_back({pick.input->name, file.tensor(pick.selection)});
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

bool names_tensor_file(const SourceOptions& options) {
  return options.format.empty() &&
         has_unpacked_extension(options.path, {".npy", ".npz", ".safetensors", ".idx", "-ubyte"});
}

bool names_parquet_file(const SourceOptions& options) {
  return options.format.empty() ? parquet::is_parquet_path(options.path)
                                : options.format == "parquet";
}

/// To name columns is to say that it is a table.
bool names_lines(const RowInputs& inputs, const SourceOptions& options) {
  if (!options.format.empty()) return options.format == "lines";
  const RowInput* input = inputs.only();
  return input != nullptr && input->type.dtype == DType::String &&
         has_unpacked_extension(options.path, {".txt"}) && options.picks.empty() &&
         !options.table.has_header.has_value() &&
         std::ranges::count(options.kept, input->name) == std::ssize(options.kept);
}

}  // namespace

bool names_folder(const SourceOptions& options) {
  std::error_code ignored;
  return std::filesystem::is_directory(options.path, ignored);
}

bool names_binary_file(const SourceOptions& options) {
  return names_folder(options) || names_tensor_file(options) ||
         (names_parquet_file(options) && !is_standard_input(options.path));
}

std::vector<Pick> read_picks(const std::vector<std::string>& arguments, const RowInputs& inputs) {
  std::vector<Pick> picks;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    const bool has_name = equals != std::string::npos;
    if (argument.empty() || argument.ends_with('=') || (!has_name && inputs.only() == nullptr))
      throw Error("--columns takes NAME=COLUMNS, as in x=2..5, not '", argument, "'");
    const RowInput* input = has_name ? inputs.named(argument.substr(0, equals)) : inputs.only();
    std::erase_if(picks, [&](const Pick& earlier) { return earlier.input == input; });
    if (input != nullptr) picks.push_back({input, argument.substr(has_name ? equals + 1 : 0)});
  }
  return picks;
}

std::vector<std::string> column_names(const Graph& graph, SourceOptions options) {
  if (names_folder(options)) return {"path"};
  if (names_tensor_file(options)) {
    std::vector<std::string> keys;
    for (const StoredTensor& stored : DataFile(options.path).members())
      keys.push_back(stored.key.value_or(bare_name(options.path)));
    return keys;
  }
  options.keeps_all_but.emplace();
  options.warn = [](const std::string&, const std::string&) {};
  const RowInputs none(graph, {}, {});
  return open_rows(none, options)->kept_names();
}

const RowInput& only_input(const RowInputs& inputs, const SourceOptions& options,
                           std::string_view what) {
  if (!options.picks.empty()) throw Error(what, " has no columns for --columns to pick");
  if (const RowInput* only =
          options.path_input != nullptr ? inputs.only({options.path_input}) : inputs.only())
    return *only;
  throw Error(what, " feeds one input, but the model needs ",
              inputs.all().empty() ? "none" : join_some(inputs.names()))
      .hint(inputs.all().empty() ? "" : "give all but one of them a value with -i NAME=VALUE");
}

std::vector<std::string> kept_among(const std::vector<std::string>& names,
                                    const SourceOptions& options) {
  if (!options.keeps_all_but) return options.kept;
  std::vector<std::string> kept = names;
  for (const std::string& name : *options.keeps_all_but) {
    if (std::erase(kept, name) == 0)
      throw Error("there is no '", name, "' to leave out")
          .hint(suggestion(name, names, "the rows have"));
  }
  return kept;
}

std::unique_ptr<RowSource> open_rows(const RowInputs& inputs, const SourceOptions& options) {
  if (names_tensor_file(options)) return open_tensors(inputs, options);
  if (names_parquet_file(options) && names_folder(options)) {
    throw Error("it is a folder, not a file")
        .in_file(options.path)
        .hint("run the command for each Parquet file in it");
  }
  if (names_parquet_file(options)) return parquet_rows(inputs, options);
  if (names_folder(options)) return folder_rows(inputs, options);
  auto stream = std::make_unique<csv::LineStream>(options.is_relayed ? "-" : options.path);
  const auto open = names_lines(inputs, options) ? text_rows
                    : is_json(options, *stream)  ? json_rows
                                                 : table_rows;
  return open(inputs, options, std::move(stream));
}

}  // namespace tsrun::batch
