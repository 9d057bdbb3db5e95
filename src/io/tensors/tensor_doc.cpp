#include "io/tensors/tensor_doc.h"

#include <map>

#include "core/scoped_value.h"
#include "core/unicode.h"
#include "io/file.h"
#include "io/parquet/reader.h"
#include "io/tensors/binary.h"
#include "io/tensors/data_file.h"
#include "io/tensors/nested_list.h"

namespace tsrun {
namespace {

void check_keys(const Doc& map, const std::vector<std::string>& known, std::string_view what) {
  const std::vector<Error> errors = map.unknown_keys(known, what);
  if (!errors.empty()) throw ErrorList(errors);
}

std::optional<DType> stated_dtype(const Doc& map) {
  const Doc* doc = map.find("dtype");
  if (doc == nullptr) return std::nullopt;
  const std::string& name = doc->as_string("'dtype'");
  if (const auto dtype = dtype_named(name)) return dtype;
  throw Error("unknown dtype '", abridged(name), "'")
      .at(doc->span())
      .hint(suggestion(name, dtype_names(), "the dtypes are:"));
}

Shape read_shape(const Doc& doc) {
  Shape shape;
  for (const Doc& size : doc.as_list("'shape'")) shape.push_back(size.as_integer("a size"));
  try {
    check_shape(shape);
  } catch (Error& error) {
    error.at(doc.span());
    throw;
  }
  return shape;
}

/// Gives flat data its shape, and checks that nested data has it.
Tensor shaped(const Tensor& tensor, const Doc& data, const Doc& shape_doc) {
  const Shape shape = read_shape(shape_doc);
  const Shape& found = tensor.shape();
  // Nested lists cannot show the sizes after a zero.
  const bool stops_at_zero = tensor.count() == 0 && found.size() < shape.size() &&
                             std::equal(found.begin(), found.end(), shape.begin());
  if (found.size() > 1 && found != shape && !stops_at_zero) {
    throw Error("'data' is nested as ", found, ", but 'shape' is ", shape)
        .at(data.span())
        .hint("nest the data as the shape says, or write it as one flat list");
  }
  if (tensor.count() != element_count(shape)) {
    throw Error("'data' has ", counted(tensor.count(), "element"), ", but shape ", shape, " needs ",
                element_count(shape))
        .at(data.span());
  }
  return tensor.reshaped(shape);
}

Literal read_inline(const Doc& map) {
  check_keys(map, {"dtype", "shape", "data", "file", "wide"}, "a tensor");
  const Doc* data = map.find("data");
  if (data == nullptr) {
    throw Error("a tensor needs 'data' or 'file'")
        .at(map.span())
        .hint(R"(for example {"dtype": "float32", "shape": [2], "data": [1, 2]})");
  }
  Literal literal = read_nested_list(*data, stated_dtype(map));
  if (const Doc* shape = map.find("shape")) literal.tensor = shaped(literal.tensor, *data, *shape);
  if (const Doc* wide = map.find("wide"))
    literal.is_wide = wide->as_bool("'wide'") && !literal.has_dtype;
  return literal;
}

/// What {file, key, dtype, ...} says.
struct FileReference {
  const Doc& map;
  const Doc& file;
  std::string path;
  std::optional<std::string> key;
  std::optional<DType> dtype;
  csv::TableOptions table;
  bool is_raw = false;
};

FileReference read_file_reference(const Doc& map, const Doc& file) {
  check_keys(map, {"file", "key", "dtype", "shape", "header", "totals", "empty_rows", "raw"},
             "a tensor from a file");
  FileReference reference{map, file, named_at(file.span(), file.as_string("'file'"))};
  if (const Doc* key = map.find("key")) reference.key = key->as_string("'key'");
  reference.dtype = stated_dtype(map);
  if (const Doc* raw = map.find("raw")) reference.is_raw = raw->as_bool("'raw'");
  if (reference.is_raw) check_keys(map, {"file", "raw", "dtype", "shape"}, "a raw file");
  if (const Doc* header = map.find("header"))
    reference.table.has_header = header->as_bool("'header'");
  if (const Doc* totals = map.find("totals"))
    reference.table.has_totals = totals->as_bool("'totals'");
  if (const Doc* rows = map.find("empty_rows")) {
    const std::string& word = rows->as_string("'empty_rows'");
    if (word != "missing" && word != "skip")
      throw Error("'empty_rows' is missing or skip, not '", abridged(word), "'").at(rows->span());
    reference.table.keeps_empty_rows = word == "missing";
  }
  return reference;
}

Literal as_stated(const FileReference& reference, const Literal& literal) {
  const Doc* shape = reference.map.find("shape");
  if (shape != nullptr && read_shape(*shape) != literal.tensor.shape()) {
    throw Error("'", reference.path, "' has shape ", literal.tensor.shape(), ", not ",
                read_shape(*shape))
        .at(shape->span());
  }
  return reference.dtype ? Literal{convert(literal, *reference.dtype)} : literal;
}

Literal read_referenced(const FileReference& reference) {
  try {
    if (reference.is_raw) return as_stated(reference, {as_one_string(read_file(reference.path))});
    constexpr int deepest = 16;
    thread_local int depth = 0;
    if (depth == deepest) {
      throw Error("tensor files name one another too deeply (the limit is ", deepest, ")")
          .hint("does a file name itself?");
    }
    const ScopedValue deeper(depth, depth + 1);
    const DataFile file(reference.path, reference.table);
    return as_stated(reference, file.tensor(reference.key, reference.dtype));
  } catch (Error& error) {
    error.at(reference.file.span());
    throw;
  }
}

/// The entries of a map of feeds that take their values from one table.
struct SharedTable {
  std::vector<std::size_t> places;
  std::vector<FileReference> references;
};

void read_shared_table(const SharedTable& table, std::vector<NamedLiteral>& feeds) {
  std::vector<ColumnRequest> requests;
  for (const FileReference& reference : table.references) {
    requests.push_back(
        {feeds[table.places[requests.size()]].name, reference.key.value_or(""), reference.dtype});
  }
  std::vector<std::string> names(feeds.size());
  std::ranges::transform(feeds, names.begin(), &NamedLiteral::name);
  const FileReference& first = table.references[0];
  try {
    const std::vector<TableTensor> tensors =
        DataFile(first.path, first.table).columns(requests, names);
    for (std::size_t i = 0; i < tensors.size(); ++i)
      feeds[table.places[i]].literal = as_stated(table.references[i], tensors[i].literal);
  } catch (Error& error) {
    error.at(first.file.span());
    throw;
  }
}

}  // namespace

bool is_tensor_map(const Doc& doc) {
  return std::ranges::any_of(std::array{"dtype", "shape", "data", "file", "base64"},
                             [&](const char* key) { return doc.find(key) != nullptr; });
}

bool is_plain_object(const Doc& doc) {
  return doc.is(Doc::Kind::Map) &&
         (!is_tensor_map(doc) ||
          !doc.unknown_keys({"dtype", "shape", "data", "file", "key", "base64", "header", "totals",
                             "empty_rows", "raw"},
                            "")
               .empty());
}

Literal read_literal(const Doc& doc) {
  if (!doc.is(Doc::Kind::Map) || doc.find("base64") != nullptr) {
    return read_nested_list(doc, std::nullopt);
  }
  const Doc* file = doc.find("file");
  return file != nullptr ? read_referenced(read_file_reference(doc, *file)) : read_inline(doc);
}

std::vector<NamedLiteral> read_feed_map(const Doc& map, std::string_view what) {
  std::vector<NamedLiteral> feeds;
  std::map<std::string, SharedTable> tables;
  for (const Doc::Entry& entry : map.as_map(what)) {
    const Doc* file = entry.value.find("file");
    const std::string path = file != nullptr ? file->as_string("'file'") : "";
    const bool is_table = (is_csv_path(path) || parquet::is_parquet_path(path)) &&
                          !read_file_reference(entry.value, *file).is_raw;
    if (is_table) {
      const FileReference reference = read_file_reference(entry.value, *file);
      SharedTable& table = tables[real_path(reference.path)];
      table.places.push_back(feeds.size());
      table.references.push_back(reference);
    }
    feeds.push_back(
        {entry.name(), is_table ? Literal() : read_literal(entry.value), entry.key.span()});
  }
  for (const auto& [path, table] : tables) read_shared_table(table, feeds);
  return feeds;
}

}  // namespace tsrun
