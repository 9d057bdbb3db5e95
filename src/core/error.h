#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "core/source.h"
#include "core/text.h"

namespace tsrun {

/// Why something failed, worded for the user. Built in one expression:
///     throw Error("no input '", name, "'").at(span).hint("did you mean 'x'?");
class Error : public std::exception {
 public:
  enum class Kind {
    BadInput,       ///< The command line, a model or a data file is wrong.
    Missing,        ///< Bad input of one kind: a file or a fetched name cannot be had.
    UnsupportedOp,  ///< Bad input of one kind: the model needs an op that tsrun lacks.
    Unusable,       ///< Bad input of one kind: the model cannot run so, whatever it is fed.
    Runtime,        ///< The input was accepted, and then running or writing failed.
  };

  struct Note {
    std::string message;
    Span span;
  };

  template <class... Parts>
  explicit Error(std::string_view first, const Parts&... rest) : message_(cat(first, rest...)) {}

  /// Sets the place, unless a more exact one is already set.
  Error& at(const Span& span);
  /// Names the file, for an error that has no line (in a binary file, say).
  Error& in_file(std::string_view path);
  Error& as(Kind kind);
  /// Marks it as one of shapes that do not agree, or of a position that lies outside a shape.
  Error& as_misfit();
  /// Sets the number of the graph's node that failed, unless it is already set. It is not shown.
  Error& of_node(int node);
  /// Says what to do about it. An empty hint is dropped.
  template <class... Parts>
  Error& hint(const Parts&... parts) {
    return add_hint(cat(parts...));
  }
  /// Points at a second place.
  Error& note(std::string message, Span span);
  /// Puts `context` and a colon before the message.
  Error& within(std::string_view context);
  /// The same for "node 'NAME'".
  Error& in_node(std::string_view name);
  Error& reword(std::string message);

  const char* what() const noexcept override { return message_.c_str(); }
  const std::string& message() const { return message_; }
  const std::vector<std::string>& hints() const { return hints_; }
  const std::vector<Note>& notes() const { return notes_; }
  const std::string& file() const { return file_; }
  const Span& span() const { return span_; }
  Kind kind() const { return kind_; }
  bool is_misfit() const { return is_misfit_; }
  std::optional<int> node() const { return node_; }
  bool names_node() const { return names_node_; }

  /// The whole report: place, message, source line, caret, notes and hints.
  std::string render(bool colour = false) const;

 private:
  Error& add_hint(std::string text);

  std::string message_;
  std::string file_;
  Span span_;
  Kind kind_ = Kind::BadInput;
  bool is_misfit_ = false;
  bool names_node_ = false;
  std::optional<int> node_;
  std::vector<Note> notes_;
  std::vector<std::string> hints_;
};

/// Several errors found in one pass. It is also an Error: the first of them.
class ErrorList : public Error {
 public:
  explicit ErrorList(std::vector<Error> errors) : Error(errors.at(0)), all_(std::move(errors)) {}
  const std::vector<Error>& all() const { return all_; }

 private:
  std::vector<Error> all_;
};

/// An errno value in words, such as "permission denied".
std::string system_reason(int code);

/// The errors that `error` stands for: itself, or those of an ErrorList.
std::vector<Error> errors_in(const Error& error);

}  // namespace tsrun
