#include "formats/export/trials.h"

#include <numeric>
#include <random>

#include "formats/export/flatten.h"
#include "formats/export/ties.h"

namespace tsrun::exporting {
namespace {

/// Stand-in sizes: `unit` times a number from `least` up to twice that.
struct Range {
  std::int64_t least;
  std::int64_t unit = 1;
};

/// Tried in turn: any sizes; multiples, for a model that splits an axis; and small ones, for one
/// with a short table of positions.
constexpr std::array<Range, 3> usual_ranges = {{{65}, {5, 48}, {9}}};
/// These show up a slice that stops at a fixed place.
constexpr std::array<Range, 3> large_ranges = {{{257}, {2049}, {43, 48}}};
constexpr int trials_per_range = 6;
/// A formula has two free numbers, and the other trials verify it.
constexpr std::size_t fewest_trials = 5;

bool same_form(const Instruction& a, const Instruction& b) {
  if (a.primitive.index() != b.primitive.index() || a.inputs != b.inputs ||
      a.type.dtype != b.type.dtype || a.type.rank() != b.type.rank()) {
    return false;
  }
  const auto same = Overloaded{
      [&](const prim::Input& p) { return p.index == b.as<prim::Input>()->index; },
      [&](const prim::Slice& p) { return p.window.step == b.as<prim::Slice>()->window.step; },
      [&](const prim::Assemble& p) {
        return std::ranges::equal(p.windows, b.as<prim::Assemble>()->windows, {}, &Window::step,
                                  &Window::step);
      },
      [&](const prim::Fold& p) { return p.sliding == b.as<prim::Fold>()->sliding; },
      [&](const prim::Sort& p) { return p.descending == b.as<prim::Sort>()->descending; },
      [&]<class P>(const P& p) {
        const bool may_differ = std::is_same_v<P, prim::Constant> ||
                                std::is_same_v<P, prim::Iota> || std::is_same_v<P, prim::Reshape> ||
                                std::is_same_v<P, prim::Broadcast> || std::is_same_v<P, prim::Host>;
        return may_differ || p == *b.as<P>();
      }};
  return std::visit(same, a.primitive);
}

class Sampler {
 public:
  Sampler(const Graph& graph, const ExportOptions& options, Flags flags)
      : graph_(graph),
        options_(options),
        fetches_(options.fetches.empty() ? default_fetches(graph) : options.fetches) {
    for (const NodeId id : graph.inputs()) {
      const auto* input = graph[id].as<Node::Input>();
      if (input == nullptr || !input->type.shape) continue;
      if (flags == Flags::Open || !is_flag(graph[id])) add_feed(id, input->type);
    }
    const std::string name = open_names_.empty() ? "NAME" : open_names_[0];
    trials_.advice =
        open_names_.empty()
            ? "give the inputs example feeds with -i or --feeds, which fix their shapes"
            : cat("fix the dimension with --dim, as in --dim ", name, "=8; the open ones are ",
                  join_some(open_names_));
  }

  Trials run() {
    if (is_open_) {
      sample_open_sizes();
    } else {
      add(feeds_for([] { return 1; }));
      if (failure_) throw ErrorList(*failure_);
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) describe_feed(i);
    return std::move(trials_);
  }

 private:
  void add_feed(NodeId id, DeclaredType type) {
    for (Dimension& axis : *type.shape) {
      if (!axis.size && options_.dimensions.contains(axis.name))
        axis = {options_.dimensions.at(axis.name)};
      is_open_ = is_open_ || !axis.size;
      if (!axis.size && !axis.name.empty() && std::ranges::count(open_names_, axis.name) == 0)
        open_names_.push_back(axis.name);
    }
    inputs_.push_back(id);
    trials_.feeds.push_back({graph_[id].name, std::move(type)});
  }

  void describe_feed(std::size_t index) {
    Feed& feed = trials_.feeds[index];
    for (std::size_t axis = 0; axis < feed.type.shape->size(); ++axis) {
      Ints samples;
      for (const auto& feeds : fed_) samples.push_back(feeds[index].type.shape[axis].fixed());
      feed.shape.push_back(Size::of(std::move(samples)));
    }
    if (feed.is_needed) feed.fallback = default_of(graph_, inputs_[index]);
    for (std::size_t axis = 0; feed.fallback && axis < feed.shape.size(); ++axis) {
      const Size& size = feed.shape[axis];
      if (size.is_fixed() && size != feed.fallback->shape()[axis]) feed.fallback.reset();
    }
  }

  /// For each open dimension without a name, its place in its input's shape.
  Ints unnamed_axes() const {
    Ints axes;
    for (const Feed& feed : trials_.feeds) {
      for (std::int64_t axis = 0; const Dimension& dimension : *feed.type.shape) {
        if (!dimension.size && dimension.name.empty()) axes.push_back(axis);
        ++axis;
      }
    }
    return axes;
  }

  /// Gives the last range that it needed, if the model takes enough of the sizes.
  std::optional<Range> sample_usual_sizes(Ties ties) {
    ties_ = std::move(ties);
    fed_.clear();
    trials_.programs.clear();
    for (const Range range : usual_ranges) {
      for (int i = 0; i < trials_per_range; ++i) add(feeds_in(range, i));
      if (fed_.size() >= fewest_trials) return range;
    }
    return std::nullopt;
  }

  /// Starts from `ties`, and keeps only those that the model needs.
  bool sample_with_fewest(Ties ties, bool must_be_sure) {
    const std::optional<Range> range = sample_usual_sizes(ties);
    if (!range) return false;
    const Ties given = ties;
    const bool is_sure = loosen(ties, [&](const Ties& looser) {
      ties_ = looser;
      return lower(feeds_in(*range, 0)) || lower(feeds_in(*range, 1));
    });
    ties_ = ties;
    return (is_sure || !must_be_sure) && (ties == given || sample_usual_sizes(ties));
  }

  void sample_open_sizes() {
    const Ints by_axis = unnamed_axes();
    Ties none(by_axis.size());
    std::iota(none.begin(), none.end(), 0);
    // Many inputs may well share an axis, such as a batch. That all their axes agree is a guess.
    if (sample_usual_sizes(none) ||
        (by_axis.size() > 1 &&
         (sample_with_fewest(by_axis, false) || sample_with_fewest(Ties(by_axis.size()), true)))) {
      for (const Range range : large_ranges) add(feeds_in(range, 0));
      return try_size_one();
    }
    // If the error goes away at size 1, it is one of the sizes that were tried.
    const bool is_of_sizes = lower(feeds_for([] { return 1; })).has_value();
    for (Error& error : *failure_) {
      if (is_of_sizes || error.hints().empty())
        error.hint("if the model needs certain sizes, ", trials_.advice);
    }
    throw ErrorList(*failure_);
  }

  /// Lowering drops much at size 1, so only the results can be compared.
  void try_size_one() {
    const std::optional<Flat> flat = lower(feeds_for([] { return 1; }));
    trials_.works_at_size_one = flat.has_value();
    for (std::size_t i = 0; flat && i < std::min(flat->outputs.size(), trials_.outputs.size());
         ++i) {
      const ValueId usual = trials_.program().outputs[i];
      if (flat->program[flat->program.outputs[i]].type.rank() != trials_[usual].type.rank()) {
        const Port port = port_of_fetch(graph_, {trials_.outputs[i]});
        throw refusal({trials_.outputs[i], "", graph_[port.node].span},
                      "its rank changes when a dimension is 1")
            .hint(trials_.advice);
      }
    }
  }

  /// Sizes that differ from each other, and are odd in some trials and even in others.
  std::vector<FeedType> feeds_in(Range range, int trial) {
    Ints taken;
    return feeds_for([&] {
      std::int64_t size = range.least + static_cast<std::int64_t>(random_() % range.least);
      if (trial < 2) size += (size + trial) % 2;
      while (std::ranges::count(taken, size) > 0) size += 2;
      taken.push_back(size);
      return size * range.unit;
    });
  }

  std::vector<FeedType> feeds_for(const std::function<std::int64_t()>& next_size) const {
    DimensionSizes sizes;
    std::vector<FeedType> feeds;
    for (std::size_t unnamed = 0; const Feed& feed : trials_.feeds) {
      Shape shape;
      for (const Dimension& axis : *feed.type.shape) {
        const bool is_unnamed = !axis.size && axis.name.empty();
        const std::string key = is_unnamed ? cat("?", ties_[unnamed++]) : axis.name;
        if (!axis.size && !sizes.contains(key)) sizes[key] = next_size();
        shape.push_back(axis.size ? *axis.size : sizes[key]);
      }
      feeds.push_back({{inputs_[feeds.size()]}, {feed.type.dtype, shape}});
    }
    return feeds;
  }

  std::optional<Flat> lower(const std::vector<FeedType>& feeds) {
    try {
      return lower_flat(graph_, feeds, fetches_);
    } catch (const Error& error) {
      if (!failure_) failure_ = errors_in(error);
      return std::nullopt;
    }
  }

  /// Sizes that the model does not take are passed over.
  void add(std::vector<FeedType> feeds) {
    std::optional<Flat> flat = lower(feeds);
    if (!flat) return;
    if (!fed_.empty()) require_same_form(trials_.program(), flat->program);
    for (const std::size_t index : flat->needed_feeds) trials_.feeds[index].is_needed = true;
    trials_.outputs = std::move(flat->outputs);
    trials_.programs.push_back(std::move(flat->program));
    fed_.push_back(std::move(feeds));
  }

  void require_same_form(const Program& a, const Program& b) const {
    ValueId id = 0;
    while (id < std::min(a.size(), b.size()) && same_form(a[id], b[id])) ++id;
    if (id == a.size() && id == b.size() && a.outputs == b.outputs) return;
    const Program& longer = a.size() > b.size() ? a : b;
    throw refusal(longer.origin_of(std::min(id, longer.size() - 1)),
                  "its steps change with the size of an open dimension")
        .hint(trials_.advice);
  }

  const Graph& graph_;
  const ExportOptions& options_;
  std::vector<Fetch> fetches_;
  std::vector<NodeId> inputs_;
  std::vector<std::string> open_names_;
  bool is_open_ = false;
  Ties ties_;
  std::minstd_rand random_;
  std::vector<std::vector<FeedType>> fed_;
  std::optional<std::vector<Error>> failure_;  ///< The first.
  Trials trials_;
};

}  // namespace

Size Trials::size(ValueId id, const std::function<std::int64_t(const Instruction&)>& pick) const {
  Ints samples;
  for (const Program& one : programs) samples.push_back(pick(one[id]));
  return Size::of(std::move(samples));
}

Sizes Trials::sizes(ValueId id, const std::function<Ints(const Instruction&)>& pick) const {
  Sizes all(pick(program()[id]).size());
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i] = size(id, [&](const Instruction& one) { return pick(one)[i]; });
  return all;
}

Sizes Trials::shape(ValueId id) const {
  return sizes(id, [](const Instruction& one) { return one.type.shape.fixed(); });
}

Box Trials::box(ValueId id, std::size_t piece) const {
  const auto window = [&](const Instruction& one) -> const Window& {
    const auto* slice = one.as<prim::Slice>();
    return slice != nullptr ? slice->window : one.as<prim::Assemble>()->windows[piece];
  };
  return {sizes(id, [&](const Instruction& one) { return window(one).start.fixed(); }),
          window(program()[id]).step,
          sizes(id, [&](const Instruction& one) { return window(one).size.fixed(); })};
}

const Tensor* Trials::constant(ValueId id) const {
  const auto* first = program()[id].as<prim::Constant>();
  if (first == nullptr) return nullptr;
  const auto agrees = [&](const Program& one) {
    const Tensor& value = one[id].as<prim::Constant>()->value;
    const bool is_shared =
        value.data() == first->value.data() && value.type() == first->value.type();
    return is_shared || identical(value, first->value);
  };
  return std::ranges::all_of(programs, agrees) ? &first->value : nullptr;
}

bool is_flag(const Node& node) {
  const auto* input = node.as<Node::Input>();
  return input != nullptr && input->fallback.kind != Operand::Kind::None && input->type.shape &&
         input->type.shape->empty();
}

Trials lower_trials(const Graph& graph, const ExportOptions& options, Flags flags) {
  return Sampler(graph, options, flags).run();
}

}  // namespace tsrun::exporting
