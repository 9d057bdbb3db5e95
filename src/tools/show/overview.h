#pragma once

#include "frontend/check.h"

namespace tsrun {

/// A model as people think of it: its named nodes, with their expressions and functions inside.
struct Overview {
  enum class Kind : std::uint8_t { Input, Constant, Variable, Op, Argument };

  struct Entry {
    std::string name;
    Kind kind = Kind::Op;
    std::vector<std::string> ops;  ///< As the file calls them, each once and the outermost last.
    std::vector<int> inputs;       ///< Entries.
    std::string type = "?";
    std::string spelt_out_type;  ///< As in NodeFacts.
    std::string device;          ///< If it names one.
    double flops = 0;
    std::int64_t parameters = 0;
    bool is_output = false;
    std::optional<std::pair<std::string, std::string>>
        value;  ///< Its range and its first elements.

    bool is_weight() const { return kind == Kind::Constant || kind == Kind::Variable; }
    /// Its ops, or else its kind.
    std::string what() const;
  };
  struct OpCount {
    std::string name;
    std::int64_t count = 0;
    double flops = 0;
    bool is_supported = true;
  };

  std::string name;
  std::string format;
  std::vector<Entry> entries;  ///< As written.
  /// The scopes that are opened calls, such as "logits/block()", and how often each is made.
  std::map<std::string, std::int64_t> calls;
  std::vector<OpCount> ops;  ///< The most work first.
  /// The elements of the variables, and of the float constants that are no scalars, if ops use
  /// them.
  std::int64_t parameters = 0;
  std::size_t parameter_bytes = 0;
  double flops = 0;
  std::int64_t uncounted = 0;                ///< Nodes whose FLOPs cannot be told.
  std::vector<std::string> open_dimensions;  ///< They count as 1.
};

/// Of what `wanted` needs; or if that is empty, of all. The functions that match a pattern in
/// `opened` get entries for their nodes.
Overview overview_of(const Graph& graph, const std::vector<Port>& wanted, const Assumptions& known,
                     const HostEvaluator& evaluate, const std::vector<std::string>& opened = {});

/// "950", "11.7 M", "3.63 G".
std::string rounded_count(double count);

}  // namespace tsrun
