#pragma once

#include "formats/native/names.h"
#include "formats/native/written_text.h"
#include "grammar/declarations.h"

namespace tsrun {

/// Entries may stand in any order, so all names are declared before any value is read.
class NativeReader {
 public:
  NativeReader(Graph& graph, std::vector<Error>& problems, bool is_library = false)
      : graph_(graph), problems_(problems), names_(graph, is_library), is_library_(is_library) {}

  void read(const Doc& doc);
  /// Only its functions, which are added to a graph that is being read.
  void read_library(const Doc& doc);
  /// Adds a node for an expression outside any file's `nodes`.
  void read_expression(const std::string& name, const WrittenText& text);

 private:
  /// What nodes take from the function and the scopes around them.
  struct Context {
    Node::Role role = Node::Role::Named;
    int function = -1;
    std::string scope;
    DeviceRequest device;
    std::vector<std::pair<const Doc*, std::string>> after;  ///< Each with the scope it stands in.
  };
  struct Pending {
    NodeId node;
    const Doc* value;
    Context context;
  };
  /// One whose calls may have variables.
  struct Expression {
    NodeId node;
    const Doc* saved_as = nullptr;
  };

  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (const Error& error) {
      report(errors_in(error));
    }
  }

  template <class Read>
  void section(const Doc& doc, std::string_view key, const Read& read_value) {
    const Doc* value = doc.find(key);
    if (value != nullptr && !value->is(Doc::Kind::Null)) attempt([&] { read_value(*value); });
  }

  template <class Read>
  void each_entry(const Doc& doc, std::string_view key, const Read& read_entry) {
    section(doc, key, [&](const Doc& map) {
      for (const Doc::Entry& entry : map.as_map(cat("'", key, "'")))
        attempt([&] { read_entry(entry); });
    });
  }

  // reader.cpp: the sections that hold values.
  void report(const std::vector<Error>& errors);
  /// Adds the `device` and `after` of a long form or a scope.
  Context extended(Context context, const Doc& doc);
  NodeId declare(const std::string& name, const Span& span, const Context& context,
                 Node::Body body = {});
  void declare_input(const Doc::Entry& entry);
  void declare_archive(const Doc::Entry& entry, bool holds_variables);
  void declare_variable(const Doc::Entry& entry);
  void declare_nodes(const Doc& nodes, const Context& context);
  void declare_listed(const Doc& node, const Context& context);
  void declare_node(const std::string& name, const Span& span, const Doc& value,
                    const Context& outer);
  /// `best, index: top_k(x)`
  void declare_results(const Doc::Entry& entry, const std::vector<std::string_view>& results,
                       const Context& outer);
  void define_all();
  void define(const Pending& pending);
  void read_outputs(const Doc& outputs);

  // reader_functions.cpp: functions, layers, and the variables of their calls.
  int add_function(Function function);
  void refuse_duplicate_function(const std::string& name, const Span& span) const;
  void declare_function(const Doc::Entry& entry, int parent);
  void declare_parameters(const WrittenText& text, const grammar::Heading& heading, int function);
  void declare_own(const Doc::Entry& entry, int function);
  void declare_layer(const Doc::Entry& entry);
  void define_layer(int layer, const WrittenText& text, const grammar::Expression& call);
  void label_calls();
  void label_calls_in(const Expression& expression, const std::vector<bool>& owning);
  /// The steps that need all nodes defined.
  void link();

  Graph& graph_;
  std::vector<Error>& problems_;
  Names names_;
  bool is_library_;
  std::vector<std::function<void()>> postponed_;  ///< Until all names are declared.
  std::vector<Pending> pending_;
  std::vector<Expression> expressions_;
  std::vector<NodeId> archives_;
};

}  // namespace tsrun
