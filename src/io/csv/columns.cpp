#include "io/csv/columns.h"

#include "io/csv/matching.h"
#include "io/csv/tensor_builder.h"
#include "io/tensors/compression.h"
#include "io/text/encoding.h"

namespace tsrun {
namespace csv {
namespace {

Error unlike_training(const Reader& reader, const ColumnRequest& request, const Columns& found) {
  return Error("input '", request.name, "' is trained on the columns ",
               join_some(request.trained_on), ", but the held-out data has ",
               join_some(column_names(reader, found)))
      .in_file(reader.name())
      .hint("give them the same names, or list them by name in the order of training: ",
            request.name, "=@", reader.name(), ":COLUMNS");
}

/// Held-out data has the columns of the training data, in any order, unless the user names others.
Columns columns_as_trained(const Reader& reader, const ColumnRequest& request) {
  const std::string selection = request.repeats_selection ? "" : request.selection;
  Columns chosen = select_columns(reader, selection);
  if (column_names(reader, chosen) == request.trained_on) return chosen;
  const std::optional<Columns> same = columns_headed(reader, request.trained_on);
  if (same && (selection.empty() || is_exclusion(reader, selection) ||
               std::ranges::is_permutation(*same, chosen)))
    return *same;
  const auto is_name = [&](const std::string& entry) {
    return !columns_named(reader, trimmed(entry)).empty();
  };
  if (!selection.empty() && std::ranges::all_of(split(selection, ','), is_name)) return chosen;
  const Columns named = selection.empty() ? columns_named(reader, request.name) : Columns();
  if (named.size() == 1 && request.trained_on.size() == 1) return named;
  throw unlike_training(reader, request, chosen);
}

std::vector<Columns> choose_columns(const Reader& reader,
                                    const std::vector<ColumnRequest>& requests,
                                    const std::vector<std::string>& inputs) {
  ColumnMatcher matcher(reader, inputs);
  std::vector<Columns> chosen(requests.size());
  const auto for_each_open = [&](const auto& choose) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (chosen[i].empty()) chosen[i] = choose(requests[i]);
    }
  };
  for_each_open([&](const ColumnRequest& request) {
    if (!request.trained_on.empty() && !reader.header().empty())
      return matcher.take_listed(columns_as_trained(reader, request));
    if (request.selection.empty() || is_exclusion(reader, request.selection)) return Columns();
    return matcher.take_listed(select_columns(reader, request.selection));
  });
  for_each_open([&](const ColumnRequest& request) {
    return request.selection.empty() ? matcher.take_named(request.name, request.type) : Columns();
  });
  const auto how_to_pick = [&](const ColumnRequest& request) {
    return cat(request.name, "=@", reader.name(), ":");
  };
  for_each_open([&](const ColumnRequest& request) {
    return matcher.take_as_trained(request.name, request.restored, how_to_pick(request));
  });
  for_each_open([&](const ColumnRequest& request) {
    return request.selection.empty() ? Columns()
                                     : matcher.take_all_but(request.name, request.selection);
  });
  for_each_open([&](const ColumnRequest& request) {
    return matcher.take_rest(request.name, request.type, how_to_pick(request));
  });
  return chosen;
}

/// For columns of text that were read along with numbers: how to leave them out.
std::string text_columns_hint(const Reader& reader, Columns columns) {
  const std::size_t numeric = std::erase_if(columns, [&](std::size_t column) {
    return reader.layout().kinds[column] != ColumnKind::Text;
  });
  if (columns.empty() || numeric == 0) return {};
  return cat("to leave out the text, pick the columns '!", join(column_names(reader, columns), ","),
             "'");
}

/// The first line that is no comment shows a document. Only scalars start otherwise.
bool starts_document(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = trimmed(text.substr(0, text.find_first_of("\r\n")));
    if (!line.empty() && !line.starts_with('#')) {
      return line.find_first_of("[{/%") == 0 || line.starts_with("- ") || line.starts_with("---") ||
             line == "-" || line.ends_with(':') ||
             (line.find(": ") != std::string_view::npos && !line.starts_with("Unnamed: 0,"));
    }
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size() - 1) + 1);
  }
  return false;
}

}  // namespace
}  // namespace csv

bool is_csv_path(const std::string& path) { return has_unpacked_extension(path, {".csv", ".tsv"}); }

bool holds_table(const Bytes& contents) {
  if (!is_gzip(contents.view()) && !looks_like_text(contents.view())) return false;
  std::string text;
  try {
    csv::LineStream stream(contents);
    if (csv::starts_document(stream.peek())) return false;
    // Twice, for the last line of a small file may lack its line end.
    if (stream.read(text)) stream.read(text);
  } catch (const Error&) {
    return false;  // The reader of its own format says what is wrong.
  }
  const csv::Layout layout = csv::find_layout(text, ',', {});
  return layout.sample.size() * layout.width > 1 &&
         std::ranges::count(layout.kinds, csv::ColumnKind::Numbers) > 0;
}

std::vector<TableTensor> read_table(csv::Reader& reader, const std::vector<ColumnRequest>& requests,
                                    const std::vector<std::string>& inputs) {
  // With an open quote in the first row there is no table, and this reports it.
  if (reader.width() == 0) reader.next();
  std::vector<csv::TensorBuilder> builders;
  for (csv::Columns& columns : csv::choose_columns(reader, requests, inputs))
    builders.emplace_back(reader, std::move(columns), requests[builders.size()].dtype);
  for (csv::Values values(reader); reader.next();) {
    for (std::size_t i = 0; i < builders.size(); ++i) {
      try {
        builders[i].add_row(values);
      } catch (Error& error) {
        if (requests[i].selection.empty() && requests[i].dtype != DType::String)
          error.hint(csv::text_columns_hint(reader, builders[i].columns()));
        throw;
      }
    }
  }
  std::vector<TableTensor> tensors;
  for (csv::TensorBuilder& builder : builders) {
    tensors.push_back({builder.finish()});
    if (!reader.header().empty())
      tensors.back().headings = csv::column_names(reader, builder.columns());
  }
  return tensors;
}

}  // namespace tsrun
