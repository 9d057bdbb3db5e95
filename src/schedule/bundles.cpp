#include "schedule/bundles.h"

#include "schedule/binding.h"
#include "schedule/work.h"

namespace tsrun {
namespace {

template <class... Kinds>
bool is_one_of(const Kernel& kernel) {
  return (std::holds_alternative<Kinds>(*kernel.work) || ...);
}

class Bundler {
 public:
  using Step = Schedule::Step;

  Bundler(const Program& program, const std::set<const Symbol*>& late, Schedule& schedule)
      : program_(program), schedule_(schedule), steps_(schedule.steps) {
    small_work_.resize(schedule.kernels.size());
    for (const Step& step : steps_) {
      if (step.kind != Step::Kind::Launch || step.phase != Phase::Compute || step.is_lazy ||
          step.flag >= 0 || device_of(step) == host_device)
        continue;
      const Kernel& kernel = schedule.kernels[step.kernel];
      if (std::ranges::none_of(kernel.symbols,
                               [&](const Symbol* symbol) { return late.contains(symbol); }))
        small_work_[step.kernel] = work_if_small(kernel);
    }
  }

  void run() {
    for (std::size_t first = 0; first < steps_.size();)
      first = suits(steps_[first]) ? fill(first) : first + 1;
    find_chains();  // A later layer may add a head, at which the earlier ones are then cut too.
    link(with_short_ones_joined(find_chains()));
  }

 private:
  /// The FLOPs and bytes of a bundle, which are the same in each layer of a network.
  using Likeness = std::pair<double, double>;
  struct Chain {
    std::size_t first;
    std::size_t end;
    std::vector<Likeness> bundles;
  };

  int device_of(const Step& step) const { return schedule_.buffers[step.output].device; }
  bool is_small(const Step& step) const { return step.kernel >= 0 && small_work_[step.kernel]; }
  bool suits(const Step& step) const {
    return is_small(step) && is_one_of<MapKernel, MatMulKernel>(schedule_.kernels[step.kernel]);
  }

  /// Small is one of whose time on a GPU a launch is a good part.
  std::optional<Work> work_if_small(const Kernel& kernel) const {
    constexpr double most_bytes = 32 << 20;
    constexpr double most_flops = 1e10;
    if (!is_one_of<MapKernel, MatMulKernel, ReduceKernel, AttentionKernel>(kernel))
      return std::nullopt;
    const Work work = work_of(program_, kernel, with_estimates({}, kernel.symbols, program_.usual));
    return work.bytes <= most_bytes && work.flops <= most_flops ? std::optional(work)
                                                                : std::nullopt;
  }

  /// Moves later steps up behind the first. Gives the end of the bundle.
  std::size_t fill(std::size_t first) {
    constexpr std::size_t most_members = 8;
    constexpr std::size_t most_passed = 12;
    std::size_t end = first + 1;
    for (std::size_t next = end;
         next < std::min(steps_.size(), end + most_passed) && end - first < most_members; ++next) {
      const Step& step = steps_[next];
      if (step.kind == Step::Kind::Control) break;  // It may have effects.
      const std::span all(steps_);
      const auto can_join = [&](const Step& member) {
        return can_run_with(step, member) || (&member == &steps_[first] && can_lead(member, step));
      };
      const auto can_pass = [&](const Step& other) { return can_run_before(step, other); };
      if (!suits(step) || device_of(step) != device_of(steps_[first]) ||
          !std::ranges::all_of(all.subspan(first, end - first), can_join) ||
          !std::ranges::all_of(all.subspan(end, next - end), can_pass))
        continue;
      schedule_.kernels[step.kernel].link = Link::Beside;
      std::ranges::rotate(all.subspan(end, next + 1 - end),
                          all.subspan(end, next + 1 - end).end() - 1);
      ++end;
    }
    return end;
  }

  /// Where the bundle that starts at a small step ends.
  std::pair<std::size_t, Likeness> bundle_at(std::size_t step) const {
    Likeness likeness;
    do {
      likeness.first += small_work_[steps_[step].kernel]->flops;
      likeness.second += small_work_[steps_[step].kernel]->bytes;
    } while (++step < steps_.size() && is_small(steps_[step]) &&
             schedule_.kernels[steps_[step].kernel].link == Link::Beside);
    return {step, likeness};
  }

  bool follows(std::size_t step, const std::vector<Chain>& chains) const {
    return !chains.empty() && chains.back().end == step &&
           device_of(steps_[step - 1]) == device_of(steps_[step]);
  }

  /// A chain is compiled as a whole. So it has no bundle twice, and all layers are cut alike.
  std::vector<Chain> find_chains() {
    constexpr std::size_t most_kernels = 32;
    std::vector<Chain> chains;
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      if (!is_small(steps_[step])) continue;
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

  static bool reads(const Step& step, int buffer) {
    return std::ranges::count(step.inputs, buffer) > 0;
  }

  bool can_run_with(const Step& step, const Step& member) const {
    return !reads(step, member.output) &&
           (step.output != member.output || has_separate_pieces(step.value));
  }

  /// A norm of one short row is no more than a launch, so a product with few rows may repeat it.
  bool can_lead(const Step& first, const Step& step) const {
    const auto* map = std::get_if<MapKernel>(&*schedule_.kernels[first.kernel].work);
    return map != nullptr && map->body.keeps_last_axis &&
           program_[first.value].as<prim::Assemble>() == nullptr &&
           std::holds_alternative<MatMulKernel>(*schedule_.kernels[step.kernel].work);
  }

  /// A piece may be an append in place, which takes the last reader of its input.
  bool can_run_before(const Step& step, const Step& other) const {
    const bool is_piece = program_[step.value].as<prim::Assemble>() != nullptr;
    return !reads(step, other.output) && step.output != other.output &&
           !(is_piece && step.inputs.size() == 1 && reads(other, step.inputs[0]));
  }

  /// The pieces cover their result, so they do not overlap if they are no larger than that.
  bool has_separate_pieces(ValueId value) const {
    const auto* assemble = program_[value].as<prim::Assemble>();
    if (assemble == nullptr) return false;
    Dim count = 0;
    for (const Window& window : assemble->windows) count += element_count(window.size);
    return count == element_count(assemble->shape);
  }

  const Program& program_;
  Schedule& schedule_;
  std::vector<Step>& steps_;
  std::vector<std::optional<Work>> small_work_;  ///< For each kernel.
  std::set<Likeness> heads_;                     ///< Of the bundles that must start a chain.
};

}  // namespace

void form_bundles(const Program& program, const std::set<const Symbol*>& late_symbols,
                  Schedule& schedule) {
  Bundler(program, late_symbols, schedule).run();
}

}  // namespace tsrun
