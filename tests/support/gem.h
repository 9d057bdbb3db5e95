#pragma once

#include "io/text/json_writer.h"
#include "tests/support/evaluate.h"

namespace tsrun {

/// Writes a model as tensor_stream does.
class GemFile {
 public:
  /// `attributes` are the inside of a flow map.
  GemFile& node(std::string_view op, std::string_view name, const std::vector<std::string>& inputs,
                std::string_view attributes = "", std::string_view dtype = "") {
    text_ +=
        cat("- :op: ", op, "\n  :name: ", json_string(name),
            "\n  :data_type: ", dtype.empty() ? "" : ":", dtype, "\n  :inputs: ", json_text(inputs),
            "\n  :attrs: {", quote_symbols(attributes), "}\n");
    return *this;
  }

  GemFile& constant(std::string_view name, std::string_view value, std::string_view dtype) {
    return node("const", name, {}, cat(":value: ", value), dtype);
  }

  const std::string& text() const { return text_; }

 private:
  /// In a flow map, a key that starts with a colon needs quotes.
  static std::string quote_symbols(std::string_view attributes) {
    std::vector<std::string> words = split(attributes, ' ');
    for (std::string& word : words) {
      if (word.size() > 2 && word.starts_with(':') && word.ends_with(':'))
        word = cat("'", word.substr(0, word.size() - 1), "':");
    }
    return join(words, " ");
  }

  std::string text_ = "---\n";
};

}  // namespace tsrun
