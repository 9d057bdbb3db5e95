// Results as JSON Lines; declared in writer.h.

#include "io/text/json_writer.h"

#include "tools/batch/writer.h"

namespace tsrun::batch {
namespace {

std::string key_for(std::string_view name, bool is_first) {
  return cat(is_first ? "" : ", ", json_string(name), ": ");
}

class JsonWriter : public RowWriter {
 public:
  JsonWriter(const std::vector<std::string>& kept, bool keeps_in_errors)
      : keeps_in_errors_(keeps_in_errors) {
    for (const std::string& name : kept) kept_keys_.push_back(key_for(name, kept_keys_.empty()));
  }

  void spell_kept(std::string& out, const std::vector<KeptValue>& values) const override {
    for (std::size_t i = 0; i < values.size(); ++i) {
      out += kept_keys_[i];
      if (values[i].is_json) {
        out += values[i].text;
      } else {
        append_json_string(out, values[i].text);
      }
    }
  }

  void accept(std::string& /*out*/, const Results& results) override {
    if (std::ranges::equal(names_, results, {}, {}, &Result::name)) return;
    names_.clear();
    keys_.clear();
    for (const Result& result : results) {
      names_.push_back(result.name);
      keys_.push_back(key_for(result.name, keys_.empty() && kept_keys_.empty()));
    }
  }

  void write(std::string& out, std::string_view kept, const Results& results,
             std::int64_t row) const override {
    (out += '{') += kept;
    for (std::size_t i = 0; const Result& result : results) {
      out += keys_[i++];
      append_json_block(out, result.tensor, result.row_shape, row * result.row_size,
                        result.labels.get());
    }
    (out += '}') += '\n';
  }

  void write_error(std::string& out, std::string_view kept, const std::string& message,
                   std::int64_t line) override {
    std::string record = JsonObject().add("error", message).add("line", line).text();
    if (keeps_in_errors_) record.insert(1, cat(kept, ", "));
    out.append(record) += '\n';
  }

 private:
  bool keeps_in_errors_;
  std::vector<std::string> kept_keys_;
  std::vector<std::string> names_;
  std::vector<std::string> keys_;  ///< For each of those.
};

}  // namespace

std::unique_ptr<RowWriter> json_writer(const std::vector<std::string>& kept, bool keeps_in_errors) {
  return std::make_unique<JsonWriter>(kept, keeps_in_errors);
}

}  // namespace tsrun::batch
