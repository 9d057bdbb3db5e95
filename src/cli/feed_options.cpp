#include "cli/feed_options.h"

#include <filesystem>

#include "core/file.h"
#include "formats/csv/columns.h"
#include "formats/tensors/tensor_doc.h"

namespace tsrun::cli {
namespace {

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

const DeclaredType* declared_type(const Graph* graph, const std::string& name) {
  const std::optional<Port> port = graph != nullptr ? graph->find(name) : std::nullopt;
  const auto* input = port ? (*graph)[port->node].as<Node::Input>() : nullptr;
  return input != nullptr ? &input->type : nullptr;
}

/// A table has two axes. Its rows take the shape that the input declares for them, if they fit it.
Literal fit_rows(Literal table, const DeclaredType* type) {
  if (type == nullptr || !type->shape || type->shape->empty()) return table;
  Shape shape = {table.tensor.shape()[0]};
  for (const Dimension& axis : std::span(*type->shape).subspan(1))
    shape.push_back(axis.size.value_or(1));
  if (element_count(shape) == table.tensor.count()) table.tensor = table.tensor.reshaped(shape);
  return table;
}

/// FILE, or FILE:KEY for one tensor of an archive or some columns of a table. Without a key, the
/// feed's name is tried.
Literal read_feed_file(const std::string& name, const std::string& argument,
                       const DeclaredType* type) {
  const std::size_t colon = argument.find(':');
  const bool has_key =
      !exists(argument) && colon != std::string::npos && exists(argument.substr(0, colon));
  const std::string path = has_key ? argument.substr(0, colon) : argument;
  const std::string key = has_key ? argument.substr(colon + 1) : "";
  if (is_csv_path(path))
    return fit_rows(
        read_columns(path, key, name, type != nullptr ? std::optional(type->dtype) : std::nullopt),
        type);
  if (has_key) return read_tensor(path, key);
  try {
    return read_tensor(path);
  } catch (Error& error) {
    if (!std::filesystem::is_regular_file(path)) throw;
    for (const NamedLiteral& entry : read_tensors(path)) {
      if (entry.name == name) return entry.literal;
    }
    error.hint("pick one with ", name, "=@", path, ":KEY");
    throw;
  }
}

}  // namespace

Feed read_feed(const std::string& argument, const Graph* graph, std::string_view option) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == argument.size()) {
    throw Error(option, " takes NAME=VALUE or NAME=@FILE, not '", argument, "'")
        .hint(option == "--feed" && exists(argument)
                  ? cat("to feed all of a file's tensors, write --feeds ", argument)
                  : "");
  }
  const std::string name = argument.substr(0, equals);
  const std::string value = argument.substr(equals + 1);
  const DeclaredType* type = declared_type(graph, name);
  if (value.starts_with('@')) return {name, read_feed_file(name, value.substr(1), type)};
  const Literal as_text{Tensor::of_strings({}, {value})};
  if (type != nullptr && type->dtype == DType::String && value.find_first_of("[{\"") != 0)
    return {name, as_text};
  const Doc doc = parse_document(make_source("<feed>", value));
  const bool is_bare_text = doc.is_plain() && doc.is(Doc::Kind::String);
  if (is_bare_text && value.find('.') != std::string::npos && exists(value)) {
    throw Error("'", value, "' is a file, but a feed without @ is a value")
        .hint("write ", option == "--feed" ? "-i" : option, " ", name, "=@", value);
  }
  // YAML would cut bare text short at a #.
  return {name, is_bare_text && doc.spelling() != value ? as_text : read_literal(doc)};
}

std::vector<Feed> read_feeds(const Options& options, const Graph* graph) {
  std::vector<Feed> feeds;
  for (const std::string& path : options.feed_files) {
    for (Feed& feed : read_tensors(path.starts_with('@') && !exists(path) ? path.substr(1) : path))
      feeds.push_back(std::move(feed));
  }
  for (const std::string& argument : options.feeds) feeds.push_back(read_feed(argument, graph));
  return feeds;
}

std::set<std::string> fed_texts(const Options& options) {
  std::set<std::string> texts;
  for (const std::string& argument : options.feeds) {
    const std::string value = argument.substr(argument.find('=') + 1);
    const bool is_quoted = value.size() > 1 && value.starts_with('"') && value.ends_with('"');
    texts.insert(is_quoted ? value.substr(1, value.size() - 2) : value);
  }
  return texts;
}

}  // namespace tsrun::cli
