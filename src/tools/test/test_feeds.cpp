#include "tools/test/test_feeds.h"

#include <array>

#include "core/scoped_value.h"
#include "schedule/work.h"
#include "tools/test/compare.h"

namespace tsrun {
namespace {

/// Ways to choose the open sizes, in the order in which they are tried.
enum class Sizing : std::uint8_t {
  UnequalWithRank,  ///< An input without a declared rank is a matrix. In all others it is a scalar.
  Unequal,
  ByAxis,  ///< For sizes that must agree, though their names differ.
  Images,  ///< For networks that shrink their input many times.
  Square,
  Ones,
};
constexpr std::array sizings = {Sizing::UnequalWithRank, Sizing::Unequal, Sizing::ByAxis,
                                Sizing::Images, Sizing::Square};

constexpr std::int64_t most_trips_of_trial = 100'000;

void take_fixed_sizes(DeclaredType& type, const DeclaredType* other, DimensionSizes& sizes) {
  if (other == nullptr || !other->shape) return;
  if (!type.shape) type.shape.emplace(other->shape->size());
  if (type.shape->size() != other->shape->size()) return;
  for (std::size_t axis = 0; Dimension & ours : *type.shape) {
    const std::optional<std::int64_t> size = (*other->shape)[axis++].size;
    if (!size || ours.size || sizes.contains(ours.name)) continue;
    ours.size = size;
    if (!ours.name.empty()) sizes[ours.name] = *size;
  }
}

/// Small sizes that differ from each other and from those that the inputs fix.
class UnequalSizes {
 public:
  UnequalSizes(const std::vector<OpenInput>& inputs, const DimensionSizes& given) {
    for (const auto& [name, size] : given) std::erase(free_, size);
    for (const OpenInput& input : inputs) {
      for (const Dimension& axis : input.type.shape.value_or(std::vector<Dimension>()))
        std::erase(free_, axis.size.value_or(0));
    }
  }
  std::int64_t next() { return free_.empty() ? 3 : free_[taken_++ % free_.size()]; }

 private:
  Ints free_ = {3, 5, 7, 4, 6, 9, 11, 8, 10, 13};
  std::size_t taken_ = 0;
};

std::int64_t size_for(Sizing sizing, std::int64_t axis, UnequalSizes& unequal) {
  switch (sizing) {
    case Sizing::UnequalWithRank:
    case Sizing::Unequal: return unequal.next();
    case Sizing::ByAxis: return axis + 2;
    case Sizing::Images: return axis == 0 ? 2 : 32 * (axis + 1);
    case Sizing::Square: return 4;
    case Sizing::Ones: break;
  }
  return 1;
}

/// Axes without a name share a size with those in the same position, as a batch axis must.
std::string key_of(const Dimension& axis, std::size_t position, const DimensionSizes& sizes) {
  return !axis.name.empty() || sizes.contains("") ? axis.name : cat("?", position);
}

/// The first few sizes that are still open.
std::vector<std::string> open_keys(const std::vector<OpenInput>& inputs,
                                   const DimensionSizes& sizes) {
  constexpr std::size_t most_keys = 4;
  std::vector<std::string> keys;
  for (const auto& [name, type] : inputs) {
    for (std::size_t position = 0; type.shape && position < type.shape->size(); ++position) {
      const Dimension& axis = (*type.shape)[position];
      const std::string key = key_of(axis, position, sizes);
      if (!axis.size && !sizes.contains(key) && std::ranges::count(keys, key) == 0 &&
          keys.size() < most_keys)
        keys.push_back(key);
    }
  }
  return keys;
}

std::vector<DrawnInput> sized(const std::vector<OpenInput>& inputs, DimensionSizes sizes,
                              Sizing sizing) {
  UnequalSizes unequal(inputs, sizes);
  const std::vector<Dimension> any_shape(sizing == Sizing::UnequalWithRank ? 2 : 0);
  std::vector<DrawnInput> drawn;
  for (const auto& [name, type] : inputs) {
    Shape shape;
    for (const Dimension& axis : type.shape.value_or(any_shape)) {
      const std::string key = key_of(axis, shape.size(), sizes);
      if (!axis.size && !sizes.contains(key))
        sizes[key] = size_for(sizing, std::ssize(shape), unequal);
      shape.push_back(axis.size ? *axis.size : sizes[key]);
    }
    drawn.push_back({name, {type.dtype, shape}});
  }
  return drawn;
}

std::vector<DrawnInput> with_integers_up_to(std::vector<DrawnInput> inputs, std::int64_t most) {
  for (DrawnInput& input : inputs) {
    if (!is_integer(input.type.dtype)) continue;
    const std::int64_t least = most == 0 ? 1 : std::max<std::int64_t>(input.range.least, 0);
    input.range = {least, std::max(least, std::min(input.range.most, most))};
  }
  return inputs;
}

/// The feeds that an addition takes as they are.
std::set<std::size_t> find_added_feeds(const Program& program) {
  std::set<std::size_t> added;
  for (const Instruction& instruction : program.instructions) {
    const auto* map = instruction.as<prim::Map>();
    if (map == nullptr || map->function != Scalar::Add) continue;
    for (ValueId id : instruction.inputs) {
      while (program[id].is_view()) id = program[id].inputs[0];
      const auto* input = program[id].as<prim::Input>();
      if (input != nullptr && input->source == prim::Input::Source::Feed)
        added.insert(input->index);
    }
  }
  return added;
}

/// About a second's worth. The cost of a run is unknown if its data decide shapes or trips.
std::int64_t affordable_rounds(const RunPrograms& programs) {
  constexpr double budget = 1e10;
  constexpr double cost_of_step = 2e4;
  constexpr double cost_of_element = 100;
  double cost = 1e6;
  bool is_known = programs.guards.empty();
  for (ValueId id = 0; id < programs.main.size(); ++id) {
    const Instruction& instruction = programs.main[id];
    const bool is_drawn = instruction.as<prim::Input>() != nullptr;
    if (const auto* loop = instruction.as<prim::Loop>()) is_known = is_known && !loop->stops;
    cost += cost_of_step + cost_of(programs.main, id, programs.main.usual).flops +
            (is_drawn ? cost_of_element * static_cast<double>(programs.main.usual_type(id).count())
                      : 0);
  }
  return static_cast<std::int64_t>(std::clamp(budget / cost, 1.0, is_known ? 1e4 : 16));
}

}  // namespace

bool shows_nothing(const std::vector<NamedTensor>& results) {
  return std::ranges::any_of(results, has_no_finite_value, &NamedTensor::tensor) ||
         std::ranges::all_of(results,
                             [](const NamedTensor& one) { return one.tensor.count() == 0; });
}

TestFeeds::TestFeeds(UnfedRun run)
    : run_(std::move(run)), seed_(run_.options.seed.value_or(run_.graph.seed)) {
  SessionOptions& options = run_.options;
  options = {.placement = {"cpu"},
             .seed = options.seed,
             .restore = options.restore,
             .writable = options.writable};
  DimensionSizes sizes = run_.sizes;
  std::vector<OpenInput> inputs;
  for (const NodeId id : find_unfed_inputs(run_.graph, run_.feeds, sizes)) {
    OpenInput& input =
        inputs.emplace_back(OpenInput{run_.graph[id].name, run_.graph[id].as<Node::Input>()->type});
    if (run_.other_type) take_fixed_sizes(input.type, run_.other_type(input.name), sizes);
  }
  if (inputs.empty()) return;
  // If no choice works, the error is best told of the plainest.
  choice_.inputs = sized(inputs, sizes, Sizing::Ones);
  const ScopedValue limit(run_.context.most_trips, most_trips_of_trial);
  try_sizings(inputs, sizes);
  // Exporters often fix one size at 1, and all the same declare it open.
  DimensionSizes all_ones = sizes;
  for (const std::string& key : open_keys(inputs, sizes)) {
    DimensionSizes pinned = sizes;
    pinned[key] = all_ones[key] = 1;
    if (verdict_ == Verdict::Fails) try_sizings(inputs, pinned);
  }
  if (verdict_ == Verdict::Fails && all_ones != sizes) try_sizings(inputs, all_ones);
}

void TestFeeds::try_sizings(const std::vector<OpenInput>& inputs, const DimensionSizes& sizes) {
  std::vector<DrawnInput> last;
  for (const Sizing sizing : sizings) {
    std::vector<DrawnInput> next = sized(inputs, sizes, sizing);
    if (verdict_ == Verdict::Good ||
        std::ranges::equal(next, last, {}, &DrawnInput::type, &DrawnInput::type))
      continue;
    try {
      try_sizes(last = std::move(next));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model does not take these sizes
    }
  }
}

void TestFeeds::try_sizes(std::vector<DrawnInput> inputs) {
  // 1 is a valid index, size and divisor almost anywhere.
  const std::vector<Feed> safe = draw({with_integers_up_to(inputs, 0), Spread::Fractions}, 0);
  SessionOptions options = run_.options;
  options.open_sizes = OpenSizes::None;
  Session session(run_.graph, run_.context, std::move(options));
  for (const std::string& node : run_.run_first) session.run(safe, {{node}});
  RunPrograms programs{.main = session.prepare(safe, run_.fetches).program()};
  for (const ValueGuard& guard : session.current().value_guards)
    programs.guards.push_back(guard.plan->program());

  std::vector<IntegerFeed> integers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_integer(inputs[i].type.dtype))
      integers.push_back({run_.feeds.size() + i, inputs[i].type.dtype});
  }
  for (std::size_t i = 0; const IntegerRange& range : find_integer_ranges(programs, integers))
    inputs[integers[i++].index - run_.feeds.size()].range = range;

  for (const std::size_t feed : find_added_feeds(programs.main)) {
    if (feed >= run_.feeds.size()) inputs[feed - run_.feeds.size()].is_added = true;
  }

  // Narrower integers are for a use that the search could not follow.
  std::vector<std::vector<DrawnInput>> choices = {inputs};
  for (const std::int64_t most : {255, 31, 7, 3, 1, 0}) {
    if (!integers.empty()) choices.push_back(with_integers_up_to(inputs, most));
  }
  const std::int64_t rounds = affordable_rounds(programs);
  const bool decides_shapes = !programs.guards.empty();
  for (const std::vector<DrawnInput>& choice : choices) {
    for (const Spread spread : {Spread::Normal, Spread::Fractions, Spread::Large}) {
      // A large float that decides a shape could ask for any amount of memory.
      if (spread == Spread::Large && decides_shapes) continue;
      if (verdict_ != Verdict::Good) try_values(session, {choice, spread, rounds, decides_shapes});
    }
  }
}

void TestFeeds::try_values(Session& session, const Choice& choice) {
  Verdict verdict = Verdict::Fails;
  try {
    const bool is_blank = shows_nothing(session.evaluate(draw(choice, 0), run_.fetches));
    verdict = is_blank ? Verdict::ShowsNothing : Verdict::Good;
  } catch (const Error&) {
    return;
  }
  if (verdict <= verdict_) return;
  verdict_ = verdict;
  choice_ = choice;
}

std::int64_t TestFeeds::rounds(std::int64_t wanted) const {
  for (const DrawnInput& input : choice_.inputs) wanted = std::max(wanted, input.useful_rounds());
  return std::min(wanted, choice_.affordable_rounds);
}

std::int64_t TestFeeds::trip_limit() const {
  return verdict_ == Verdict::Fails ? 0 : 2 * most_trips_of_trial;
}

std::vector<Feed> TestFeeds::draw(std::int64_t round, bool is_wide) const {
  if (!is_wide || choice_.spread != Spread::Normal || choice_.decides_shapes)
    return draw(choice_, round);
  return draw({choice_.inputs, Spread::Wide}, round);
}

std::vector<Feed> TestFeeds::draw(const Choice& choice, std::int64_t round) const {
  std::vector<Feed> feeds = run_.feeds;
  for (const DrawnInput& input : choice.inputs)
    feeds.push_back({input.name, {tsrun::draw(input, choice.spread, seed_, round)}});
  return feeds;
}

}  // namespace tsrun
