#include "tools/diff/search.h"

#include "core/scoped_value.h"
#include "tools/diff/pairing.h"

namespace tsrun {
namespace {

UnfedRun unfed_run(const Side& side, const Side& other, DimensionSizes sizes) {
  const auto other_type = [&](const std::string& name) -> const DeclaredType* {
    const Node::Input* input = paired_input(name, side.graph, other.graph);
    return input != nullptr ? &input->type : nullptr;
  };
  return {side.graph,       side.context,   side.options, side.feeds,
          std::move(sizes), side.run_first, side.fetches, other_type};
}

/// In the tolerance of a comparison that has agreed, which knows how much rounding there is, times
/// `slack`.
bool still_agree(const std::vector<NamedTensor>& wanted, const std::vector<NamedTensor>& results,
                 const Comparison& agreed, double slack) {
  TensorsByName got;
  for (const auto& [name, tensor] : results) got[name] = tensor;
  if (wanted.size() != agreed.outputs.size()) return false;
  for (std::size_t i = 0; const OutputDrift& output : agreed.outputs) {
    const Tolerance& tolerance = output.drift.tolerance;
    const auto result = got.find(output.other_name);
    if (result == got.end() || measure_drift(result->second, wanted[i++].tensor,
                                             {slack * tolerance.rtol, slack * tolerance.atol})
                                   .differs())
      return false;
  }
  return true;
}

}  // namespace

RandomRounds::RandomRounds(Side& reference, Side& candidate, const std::vector<Feed>& given,
                           DimensionSizes sizes)
    : reference_(reference),
      candidate_(candidate),
      given_(reference.feeds.size()),
      feeds_(unfed_run(reference, candidate, std::move(sizes))) {
  for (const Feed& feed : given) {
    if (!reference.graph.find(feed.name)) candidates_own_.push_back(feed);
  }
  feed(0);
  UnfedRun rest = unfed_run(candidate, reference, {});
  rest.fetches = default_fetches(candidate.graph);
  const std::vector<Feed> all = TestFeeds(std::move(rest)).draw();
  candidates_own_.insert(candidates_own_.end(), all.begin() + std::ssize(candidate.feeds),
                         all.end());
  candidate.feeds = all;
}

/// Larger floats reach a clip or a threshold that only one of two models has.
bool RandomRounds::is_wide(std::int64_t round) const { return has_two_models() && round % 3 == 2; }

void RandomRounds::feed(std::int64_t round) {
  reference_.feeds = feeds_.draw(round, is_wide(round));
  candidate_.feeds = translate_feeds(reference_.feeds, reference_.graph, candidate_.graph);
  candidate_.feeds.insert(candidate_.feeds.end(), candidates_own_.begin(), candidates_own_.end());
}

/// One session for each side serves all rounds, so that they compile nothing.
std::optional<std::int64_t> RandomRounds::find_suspect(std::int64_t first,
                                                       const Comparison& agreed) {
  const std::int64_t rounds = feeds_.rounds(has_two_models() ? 6 : 1);
  if (first >= rounds) return std::nullopt;
  const std::unique_ptr<Session> ours = reference_.start();
  const std::unique_ptr<Session> theirs = candidate_.start();
  const auto results_of = [](Session& session, const Side& side) {
    const std::int64_t step = session.step();
    std::optional<std::vector<NamedTensor>> results;
    try {
      results = session.evaluate(side.feeds, side.fetches);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller knows what that means
    }
    session.set_step(step);
    return results;
  };
  for (std::int64_t round = first; round < rounds; ++round) {
    feed(round);
    const auto wanted = results_of(*ours, reference_);
    if (!wanted) continue;  // These feeds are not for this model.
    const auto got = results_of(*theirs, candidate_);
    // They also magnify rounding, so only a gross difference counts there.
    if (!got || !still_agree(*wanted, *got, agreed, is_wide(round) ? 100 : 1)) return round;
  }
  return std::nullopt;
}

Comparison RandomRounds::compare(const Limits& limits) {
  const ScopedValue limit(reference_.context.most_trips, feeds_.trip_limit());
  Comparison comparison = compare_sides(reference_, candidate_, limits);
  if (comparison.differs()) return comparison;
  // A suspect may only have larger values, and then it sets the tolerance for the rounds after it.
  Comparison agreed = comparison;
  for (auto round = find_suspect(1, agreed); round; round = find_suspect(*round + 1, agreed)) {
    Comparison next = compare_sides(reference_, candidate_, limits);
    if (std::ranges::any_of(next.outputs, &OutputDrift::has_changed)) return next;
    if (next.outputs.size() != agreed.outputs.size()) continue;
    for (std::size_t i = 0; OutputDrift & output : agreed.outputs) {
      double& atol = output.drift.tolerance.atol;
      atol = std::max(atol, next.outputs[i++].drift.tolerance.atol);
    }
  }
  feed(0);
  return comparison;
}

}  // namespace tsrun
