#include "schedule/chains.h"

#include <set>

#include "core/text.h"

namespace tsrun {
namespace {

class Chainer {
 public:
  Chainer(std::span<const std::optional<Work>> small_work, Schedule& schedule)
      : small_work_(small_work), schedule_(schedule), steps_(schedule.steps) {}

  void run() {
    find_chains();  // A later layer may add a head, at which the earlier ones are then cut too.
    link(with_short_ones_joined(find_chains()));
  }

 private:
  /// What a bundle does and how much, which is the same in each layer of a network.
  using Likeness = std::string;
  struct Chain {
    std::size_t first;
    std::size_t end;
    std::vector<Likeness> bundles;
  };

  int device_of(std::size_t step) const { return schedule_.buffers[steps_[step].output].device; }
  bool is_small(std::size_t step) const {
    return steps_[step].kernel >= 0 && small_work_[steps_[step].kernel];
  }

  /// Where the bundle that starts at a small step ends.
  std::pair<std::size_t, Likeness> bundle_at(std::size_t step) const {
    Likeness likeness;
    do {
      const int kernel = steps_[step].kernel;
      likeness += cat(describe(schedule_.kernels[kernel]), " ", small_work_[kernel]->flops, " ",
                      small_work_[kernel]->bytes, "\n");
      ++step;
    } while (step < steps_.size() && is_small(step) &&
             schedule_.kernels[steps_[step].kernel].link == Link::Beside);
    return {step, likeness};
  }

  bool follows(std::size_t step, const std::vector<Chain>& chains) const {
    return !chains.empty() && chains.back().end == step && device_of(step - 1) == device_of(step);
  }

  /// A chain is compiled as a whole. So it has no bundle twice, and all layers are cut alike.
  std::vector<Chain> find_chains() {
    constexpr std::size_t most_kernels = 32;
    std::vector<Chain> chains;
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      if (!is_small(step)) continue;
      const auto [end, likeness] = bundle_at(step);
      if (follows(step, chains) && (std::ranges::count(chains.back().bundles, likeness) > 0 ||
                                    end - chains.back().first > most_kernels))
        heads_.insert(likeness);
      if (!follows(step, chains) || heads_.contains(likeness)) chains.push_back({step});
      chains.back().end = end;
      chains.back().bundles.push_back(likeness);
      step = end - 1;
    }
    return chains;
  }

  /// For layers of only one or two bundles.
  std::vector<Chain> with_short_ones_joined(const std::vector<Chain>& chains) const {
    constexpr std::size_t most_bundles = 6;
    std::vector<Chain> all;
    for (const Chain& chain : chains) {
      if (!follows(chain.first, all) ||
          all.back().bundles.size() + chain.bundles.size() > most_bundles)
        all.push_back({chain.first});
      all.back().end = chain.end;
      std::ranges::copy(chain.bundles, std::back_inserter(all.back().bundles));
    }
    return all;
  }

  /// Kernels that are alike are no longer compiled once if their chains differ, hence the budget.
  void link(const std::vector<Chain>& chains) {
    std::size_t kernels_left = 96;
    std::set<std::vector<Likeness>> taken;
    for (const auto& [first, end, bundles] : chains) {
      if (bundles.size() == 1) continue;
      if (end - first <= kernels_left && taken.insert(bundles).second) kernels_left -= end - first;
      for (std::size_t step = first + 1; step < end && taken.contains(bundles); ++step) {
        Link& link = schedule_.kernels[steps_[step].kernel].link;
        if (link == Link::None) link = Link::After;
      }
    }
  }

  std::span<const std::optional<Work>> small_work_;
  Schedule& schedule_;
  const std::vector<Schedule::Step>& steps_;
  std::set<Likeness> heads_;  ///< Of the bundles that must start a chain.
};

}  // namespace

void form_chains(std::span<const std::optional<Work>> small_work, Schedule& schedule) {
  Chainer(small_work, schedule).run();
}

}  // namespace tsrun
