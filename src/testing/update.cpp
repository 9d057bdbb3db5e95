#include "testing/update.h"

#include "core/file.h"
#include "core/reencoding.h"
#include "formats/document/editor.h"
#include "formats/json_writer.h"
#include "formats/tensors/tensor_doc.h"
#include "testing/compare.h"
#include "testing/tensor_folder.h"

namespace tsrun {
namespace {

/// False if it holds anything but lists and scalars.
bool find_leaves(const Doc& doc, std::vector<const Doc*>& leaves) {
  if (doc.is(Doc::Kind::List)) {
    return std::ranges::all_of(doc.as_list(""),
                               [&](const Doc& item) { return find_leaves(item, leaves); });
  }
  leaves.push_back(&doc);
  return !doc.is(Doc::Kind::Map);
}

/// Whether two documents are equal, apart from the values that are `changed` in the first.
bool is_otherwise_equal(const Doc& old, const Doc& now, const std::set<const Doc*>& changed) {
  if (changed.contains(&old)) return true;
  if (old.kind() != now.kind()) return false;
  if (old.is(Doc::Kind::List)) {
    return std::ranges::equal(old.as_list(""), now.as_list(""), [&](const Doc& a, const Doc& b) {
      return is_otherwise_equal(a, b, changed);
    });
  }
  if (!old.is(Doc::Kind::Map)) return old.spelling() == now.spelling();
  return std::ranges::equal(old.as_map(""), now.as_map(""), [&](const auto& a, const auto& b) {
    return a.name() == b.name() && is_otherwise_equal(a.value, b.value, changed);
  });
}

class Recorder {
 public:
  Recorder(const TestSuite& suite, std::size_t index)
      : suite_(suite),
        case_(suite.cases[index]),
        source_(case_.span().source),
        label_(suite.name_of(index)),
        editor_(source_),
        folder_(suite.path) {}

  void record(const std::vector<NamedTensor>& results) {
    const auto entries = case_.as_map("a case");
    const auto expect = std::ranges::find(entries, "expect", &Doc::Entry::name);
    if (expect == entries.end() || expect->value.is(Doc::Kind::Null) ||
        (expect->value.is(Doc::Kind::Map) && expect->value.as_map("").empty())) {
      add_all(expect == entries.end() ? nullptr : &*expect, results);
    } else if (expect->value.is(Doc::Kind::String)) {
      replace_archive(*expect, results);
    } else {
      for (const Doc::Entry& entry : expect->value.as_map("")) {
        const auto result = std::ranges::find(results, entry.name(), &NamedTensor::name);
        if (result != results.end()) replace_one(entry, result->tensor);
      }
    }
    write();
  }

 private:
  void add_all(const Doc::Entry* empty, const std::vector<NamedTensor>& results) {
    DocEditor::Entries entries;
    std::vector<std::string> members;
    for (const auto& [name, tensor] : results) {
      entries.emplace_back(name, folder_.spell(tensor, cat(label_, "-", name)));
      members.push_back(cat(json_string(name), ": ", entries.back().second));
    }
    if (empty != nullptr) return replace(*empty, cat("{", join(members), "}"));
    editor_.add_map(case_, "expect", entries);
    changed_.insert(&case_);
  }

  /// A file that the text names twice may be a feed too, and so must stay.
  bool can_replace(const Doc& file, std::string_view extension) const {
    const std::string name = file.as_string("'file'").substr(file.as_string("").rfind('/') + 1);
    const std::size_t first = source_->text.find(name);
    return name.ends_with(extension) && first != std::string::npos &&
           first == source_->text.rfind(name);
  }

  void replace_archive(const Doc::Entry& entry, const std::vector<NamedTensor>& results) {
    const std::string& file = entry.value.as_string("'expect'");
    std::vector<NamedTensor> all;
    for (const NamedLiteral& old : read_tensors(beside(suite_.path, file))) {
      const auto result = std::ranges::find(results, old.name, &NamedTensor::name);
      all.push_back({old.name, result != results.end() ? result->tensor : settle(old.literal)});
    }
    if (can_replace(entry.value, ".npz") || can_replace(entry.value, ".safetensors"))
      return folder_.replace_file(file, std::move(all));
    replace(entry, json_string(folder_.add_file(std::move(all), label_, ".npz")));
  }

  void replace_one(const Doc::Entry& entry, const Tensor& result) {
    const Doc& old = entry.value;
    const Doc* file = old.find("file");
    if (file != nullptr && old.as_map("").size() == 1 && can_replace(*file, ".npy") &&
        result.dtype() != DType::String) {
      return folder_.replace_file(file->as_string("'file'"), {{entry.name(), result}});
    }
    if (file != nullptr || !replace_elements(old, result))
      replace(entry, folder_.spell(result, cat(label_, "-", entry.name()), old.is(Doc::Kind::Map)));
  }

  /// Keeps the layout of a tensor whose type has not changed.
  bool replace_elements(const Doc& old, const Tensor& result) {
    std::vector<const Doc*> leaves;
    const Doc* data = old.is(Doc::Kind::Map) ? old.find("data") : &old;
    if (old.is(Doc::Kind::Null) || data == nullptr || !find_leaves(*data, leaves) ||
        std::ssize(leaves) != result.count())
      return false;
    const Literal was = read_literal(old);
    if (was.tensor.shape() != result.shape() ||
        (was.has_dtype && was.tensor.dtype() != result.dtype()))
      return false;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      const Tensor element(
          {result.dtype(), {}},
          {result.storage(), result.storage().get() + i * size_of(result.dtype())});
      if (!compare(element, read_literal(*leaves[i]), {0, 0})) continue;
      std::string json;
      append_json_data(json, element);
      editor_.replace_scalar(*leaves[i], std::move(json));
    }
    changed_.insert(&old);
    return true;
  }

  void replace(const Doc::Entry& entry, const std::string& json) {
    if (entry.value.span().begin < entry.key.span().begin) throw shared_value();
    editor_.replace_value(entry, json);
    changed_.insert(&entry.value);
  }

  Error shared_value() const {
    return Error("the case cannot be updated without changing something else")
        .at(case_.span())
        .hint("write out the YAML aliases that share its expected values");
  }

  void write() {
    const std::string text = editor_.text();

    try {
      const Doc now = parse_document(make_source(source_->name, text));
      if (!is_otherwise_equal(*suite_.document, now, changed_)) throw shared_value();
    } catch (const Error&) {
      throw shared_value();
    }
    folder_.write();
    if (text != source_->text)
      write_file(suite_.path, {encode_like(read_file(suite_.path).view(), source_->text, text)});
  }

  const TestSuite& suite_;
  const Doc& case_;
  SourcePtr source_;
  std::string label_;
  DocEditor editor_;
  TensorFolder folder_;
  std::set<const Doc*> changed_;
};

}  // namespace

void record_results(const TestSuite& suite, std::size_t index,
                    const std::vector<NamedTensor>& results) {
  if (!suite.data_sets.empty())
    throw Error("its results differ, but an ONNX test folder cannot be updated")
        .in_file(suite.path);
  Recorder(suite, index).record(results);
}

void write_test_file(const std::string& path, const std::string& model, const NewCase& test) {
  const bool is_json = lower_case(path).ends_with(".json");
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
