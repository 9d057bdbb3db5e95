#include "io/csv/columns.h"

#include "io/csv/header.h"
#include "io/csv/tensor_builder.h"
#include "io/large_data.h"
#include "io/tables/selection.h"
#include "io/tensors/compression.h"
#include "io/text/encoding.h"

namespace tsrun {
namespace csv {
namespace {

/// For columns of text that were read along with numbers: how to leave them out.
std::string text_columns_hint(const Reader& reader, tables::Columns columns) {
  const std::size_t numeric = std::erase_if(columns, [&](std::size_t column) {
    return reader.layout().kinds[column] != ColumnKind::Text;
  });
  if (columns.empty() || numeric == 0) return {};
  return cat("to leave out the text, pick the columns '!",
             join(column_names(header_of(reader), columns), ","), "'");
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
  const tables::Header header = csv::header_of(reader);
  for (tables::Columns& columns : choose_columns(header, requests, inputs))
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
      if (requests[i].sink && builders[i].bytes() >= data_piece_bytes)
        requests[i].sink(builders[i].finish().tensor);
    }
  }
  std::vector<TableTensor> tensors;
  for (csv::TensorBuilder& builder : builders) {
    const ColumnRequest& request = requests[tensors.size()];
    tensors.push_back({.literal = builder.finish(),
                       .is_absent = request.is_optional && builder.columns().empty()});
    if (request.sink) request.sink(tensors.back().literal.tensor);
    if (!reader.header().empty()) tensors.back().headings = column_names(header, builder.columns());
  }
  return tensors;
}

}  // namespace tsrun
