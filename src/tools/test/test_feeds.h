#pragma once

#include "runtime/session.h"
#include "tools/test/draws.h"

namespace tsrun {

/// A run, apart from the inputs that still need values.
struct UnfedRun {
  const Graph& graph;
  Context& context;
  SessionOptions options;
  std::vector<Feed> feeds;
  DimensionSizes sizes;
  std::vector<std::string> run_first;
  std::vector<Fetch> fetches;
  /// The type that another model declares for an input, if any. Its fixed sizes are taken.
  std::function<const DeclaredType*(const std::string& input)> other_type;
};

struct OpenInput {
  std::string name;
  DeclaredType type;
};

/// Random feeds under which a wrong model is likely to show: open sizes are above 1 and unequal,
/// integers cover what their uses allow, and the results are finite. The model is tried on the CPU
/// until it accepts a choice.
class TestFeeds {
 public:
  explicit TestFeeds(UnfedRun run);

  /// The given feeds, and then values for the other inputs.
  /// `is_wide` asks for larger floats, where the model can take them.
  std::vector<Feed> draw(std::int64_t round = 0, bool is_wide = false) const;
  /// How many rounds are worth their time, if at least `wanted` would be useful.
  std::int64_t rounds(std::int64_t wanted = 1) const;
  /// A limit on trips that the first round keeps to, or 0 if there is none.
  std::int64_t trip_limit() const;

 private:
  enum class Verdict : std::uint8_t { Fails, ShowsNothing, Good };
  struct Choice {
    std::vector<DrawnInput> inputs;
    Spread spread = Spread::Normal;
    std::int64_t affordable_rounds = 1;
    bool decides_shapes = false;
  };

  std::vector<Feed> draw(const Choice& choice, std::int64_t round) const;
  void try_sizings(const std::vector<OpenInput>& inputs, const DimensionSizes& sizes);
  void try_sizes(std::vector<DrawnInput> inputs);
  void try_values(Session& session, const Choice& choice);

  UnfedRun run_;
  std::uint64_t seed_;
  Choice choice_;
  Verdict verdict_ = Verdict::Fails;
};

/// Whether a comparison of these would show nothing: one has no finite value, or all are empty.
bool shows_nothing(const std::vector<NamedTensor>& results);

}  // namespace tsrun
