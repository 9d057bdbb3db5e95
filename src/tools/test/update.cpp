#include "tools/test/update.h"

#include "io/document/editor.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/tensors/tensor_doc.h"
#include "io/text/encoding.h"
#include "io/text/json_writer.h"
#include "tools/test/compare.h"
#include "tools/test/sharing.h"
#include "tools/test/tensor_folder.h"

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

/// Where a document is meant to change.
struct Targets {
  std::set<const Doc*> values;
  std::map<const Doc*, std::string> cases;  ///< Each with the key that it gains.
};

/// Whether two documents are equal, apart from the `targets` in the first.
bool is_otherwise_equal(const Doc& old, const Doc& now, const Targets& targets) {
  if (targets.values.contains(&old)) return true;
  if (old.kind() != now.kind()) return false;
  if (old.is(Doc::Kind::List)) {
    return std::ranges::equal(old.as_list(""), now.as_list(""), [&](const Doc& a, const Doc& b) {
      return is_otherwise_equal(a, b, targets);
    });
  }
  if (old.is(Doc::Kind::String)) return old.as_string("") == now.as_string("");
  if (!old.is(Doc::Kind::Map)) return old.spelling() == now.spelling();
  std::vector<Doc::Entry> entries(now.as_map("").begin(), now.as_map("").end());
  if (targets.cases.contains(&old))
    std::erase_if(entries,
                  [&](const Doc::Entry& entry) { return entry.name() == targets.cases.at(&old); });
  return std::ranges::equal(old.as_map(""), entries, [&](const auto& a, const auto& b) {
    return a.name() == b.name() && is_otherwise_equal(a.value, b.value, targets);
  });
}

/// Gathers the changes to one test file.
class Recorder {
 public:
  Recorder(const TestSuite& suite, const Sharing& sharing)
      : suite_(suite),
        sharing_(sharing),
        source_(suite.document->span().source),
        editor_(source_),
        folder_(suite.path) {}

  /// Throws if a value to be changed is used elsewhere too.
  void record(std::size_t index, const Update& update) {
    const std::vector<NamedTensor>& results = update.results;
    case_ = &suite_.cases[index];
    label_ = suite_.name_of(index);
    if (!update.bounds.empty()) return record_bounds(update.bounds);
    const auto entries = case_->as_map("a case");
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
  }

  /// False, with nothing written, if the new text would mean more than these changes.
  bool write() const {
    std::string text;
    try {
      text = editor_.text();
      const Doc now = parse_document(make_source(source_->name, text));
      if (!is_otherwise_equal(*suite_.document, now, targets_)) return false;
    } catch (const Error&) {
      return false;
    }
    const Bytes bytes = read_file(suite_.path);
    if (decode_source(source_->name, bytes.view())->text != source_->text)
      throw Error("the file changed while its cases ran, so it is not updated")
          .in_file(suite_.path);
    const InRole is_meant(FileRole::Exempt);
    folder_.write();
    if (text != source_->text) write_file(suite_.path, {encode_like(bytes.view(), text)});
    return true;
  }

 private:
  void record_bounds(const GateBounds& bounds) {
    const auto entries = case_->as_map("a case");
    const auto old = std::ranges::find(entries, "assert", &Doc::Entry::name);
    for (const auto& [number, text] : bounds.replaced) {
      const Doc& assertion = one_or_many(old->value)[number];
      require_unshared(assertion);
      editor_.replace_scalar(assertion, json_string(text));
      targets_.values.insert(&assertion);
    }
    if (bounds.added.empty()) return;
    if (old != entries.end()) return replace(*old, json_text(bounds.added));
    if (sharing_.find_repeated(*case_) == case_) throw shared_value(*case_);
    editor_.add_value(*case_, "assert", json_text(bounds.added));
    targets_.cases.emplace(case_, "assert");
  }

  void add_all(const Doc::Entry* empty, const std::vector<NamedTensor>& results) {
    DocEditor::Entries entries;
    std::vector<std::string> members;
    for (const auto& [name, tensor] : results) {
      entries.emplace_back(name, folder_.spell(tensor, cat(label_, "-", name)));
      members.push_back(cat(json_string(name), ": ", entries.back().second));
    }
    if (empty != nullptr) return replace(*empty, cat("{", join(members), "}"));
    if (sharing_.find_repeated(*case_) == case_) throw shared_value(*case_);
    editor_.add_map(*case_, "expect", entries);
    targets_.cases.emplace(case_, "expect");
  }

  /// Any other file may be a feed too, or another test's expectation, and so must stay.
  bool can_replace(const Doc& file, std::string_view extension) const {
    const std::string& name = file.as_string("'file'");
    return name.ends_with(extension) && folder_.holds(name) &&
           sharing_.is_named_once(beside(suite_.path, name));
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
      require_unshared(*leaves[i]);
      std::string json;
      append_json_data(json, element);
      editor_.replace_scalar(*leaves[i], std::move(json));
      targets_.values.insert(leaves[i]);
    }
    return true;
  }

  void replace(const Doc::Entry& entry, const std::string& json) {
    require_unshared(entry.value);
    editor_.replace_value(entry, json);
    targets_.values.insert(&entry.value);
  }

  void require_unshared(const Doc& value) const {
    if (const Doc* repeated = sharing_.find_repeated(value)) throw shared_value(*repeated);
  }

  static Error shared_value(const Doc& value) {
    return Error("the case is not updated, since a YAML alias uses this value in another place too")
        .at(value.span())
        .hint("write the value out in place of the alias");
  }

  const TestSuite& suite_;
  const Sharing& sharing_;
  SourcePtr source_;
  DocEditor editor_;
  TensorFolder folder_;
  Targets targets_;
  const Doc* case_ = nullptr;
  std::string label_;
};

Error cannot_be_rewritten(const Doc& test) {
  const bool is_anchored = test.spelling().starts_with('&');
  return Error("the case cannot be updated without changing something else")
      .at(test.span())
      .hint(is_anchored ? "what merges it with '<<' would get its `expect` too"
                        : "write its `expect` as a plain map, with names and no values");
}

}  // namespace

std::map<std::size_t, Error> record_results(TestSuite& suite, const Updates& updates) {
  if (!suite.data_sets.empty())
    throw Error("its results differ, but an ONNX test folder cannot be updated")
        .in_file(suite.path);
  std::map<std::size_t, Error> refusals;
  const Sharing sharing(*suite.document);
  Recorder recorder(suite, sharing);
  for (const auto& [index, update] : updates) {
    try {
      require_recordable(update.results);
      // A trial first, so that a refused case leaves none of its changes behind.
      Recorder(suite, sharing).record(index, update);
    } catch (const Error& error) {
      refusals.emplace(index, error);
      continue;
    }
    recorder.record(index, update);
  }
  if (recorder.write()) {
    suite = read_suite(suite.path);
  } else if (updates.size() == 1) {
    const std::size_t index = updates.begin()->first;
    refusals.emplace(index, cannot_be_rewritten(suite.cases[index]));
  } else {
    for (const auto& update : updates) refusals.merge(record_results(suite, {update}));
  }
  return refusals;
}

}  // namespace tsrun
