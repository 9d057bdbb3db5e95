#include "io/tensors/data_file.h"

#include "io/csv/reader.h"
#include "io/parquet/columns.h"
#include "io/tensors/compression.h"
#include "io/tensors/formats.h"

namespace tsrun {

DataFile::DataFile(std::string path, const csv::TableOptions& options, Size size)
    : path_(std::move(path)), options_(options), is_table_(is_csv_path(path_)), size_(size) {
  if (is_table_) return;
  contents_ = size == Size::Any ? read_large_file(path_) : read_file(path_);
  is_table_ = is_parquet() || (!has_unpacked_extension(path_, {".json", ".yaml", ".yml"}) &&
                               holds_table(*contents_));
}

bool DataFile::is_parquet() const {
  return contents_ &&
         (parquet::is_parquet_path(path_) || parquet::has_signature(contents_->view()));
}

std::vector<TableTensor> DataFile::columns(const std::vector<ColumnRequest>& requests,
                                           const std::vector<std::string>& inputs) const {
  if (is_parquet()) return parquet::read_table(*contents_, path_, requests, inputs);
  auto stream = contents_ ? std::make_unique<csv::LineStream>(*contents_)
                          : std::make_unique<csv::LineStream>(path_);
  csv::TableOptions options = options_;
  const auto takes_text = [](const ColumnRequest& request) {
    return request.dtype == DType::String;
  };
  options.is_text = std::ranges::any_of(requests, takes_text) &&
                    std::ranges::all_of(requests, [&](const ColumnRequest& request) {
                      return takes_text(request) || request.is_optional;
                    });
  csv::Reader reader(path_, std::move(stream), options);
  return read_table(reader, requests, inputs);
}

StoredTensors DataFile::members(bool one_tensor_wanted) const {
  if (is_table_ || !contents_) return {{std::nullopt, [file = *this] { return file.tensor({}); }}};
  const std::string_view bytes = contents_->view();
  if (size_ == Size::FitsMemory || !is_gzip(bytes) || is_safetensors(bytes))
    return list_tensors(*contents_, path_, one_tensor_wanted);
  try {
    return list_tensors(gunzip_to_spool(*contents_), path_, one_tensor_wanted);
  } catch (Error& error) {
    error.in_file(display_name(path_));
    throw;
  }
}

Literal DataFile::tensor(const std::optional<std::string>& key, std::optional<DType> dtype) const {
  if (is_table_) return columns({{.selection = key.value_or(""), .dtype = dtype}})[0].literal;
  return pick_tensor(members(!key), path_, key).load();
}

}  // namespace tsrun
