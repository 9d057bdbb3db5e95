#include "backends/opencl/chain_source.h"

namespace tsrun::opencl {
namespace {

bool has_barriers(const Member& member) {
  return std::ranges::any_of(member.passes(),
                             [](const auto& pass) { return pass.local_bytes > 0; });
}

/// Whether all the passes of both can be work-groups of one launch.
bool can_share(const Member& first, const Member& other, const Limits& limits) {
  for (const Member* member : {&first, &other}) {
    const auto fits = [&](const Recipe::Pass& pass) {
      return pass.local_bytes && pass.group_size == first.passes()[0].group_size;
    };
    if (!member->variant.recipe.sites.empty() || !std::ranges::all_of(member->passes(), fits))
      return false;
  }
  return limits.has_barriers_in_branches || !(has_barriers(first) || has_barriers(other)) ||
         first.variant.source.text == other.variant.source.text;
}

std::size_t count_parameters(std::span<const Member> members) {
  std::size_t count = 0;
  for (const Member& member : members)
    count += (member.variant.parameters.size() + 2) * member.passes().size();
  return count;
}

/// All the groups of a launch take as much local memory as the greediest.
bool can_join(const Stage& stage, const Member& next, const Limits& limits) {
  constexpr std::size_t most_parameters = 1024 / 8 - 1;
  const Member& first = stage[0];
  const bool has_tiles = first.variant.has_tiles;
  return can_share(first, next, limits) && first.passes().size() + next.passes().size() == 2 &&
         count_parameters(stage) + count_parameters({&next, 1}) <= most_parameters &&
         has_tiles == next.variant.has_tiles &&
         (!has_tiles || first.passes()[0].local_bytes == next.passes()[0].local_bytes);
}

std::vector<std::size_t> inputs_from(const Kernel& first, const Kernel& kernel) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    if (kernel.inputs[i] == first.output) found.push_back(i);
  }
  return found;
}

class ChainWriter {
 public:
  ChainWriter(std::span<const Kernel> kernels, const Limits& limits, const Bindings& sizes)
      : kernels_(kernels), limits_(limits), sizes_(sizes), questions_(sizes, 0) {}

  ChainVariant write() && {
    std::vector<Stage> stages;
    for (std::span rest = kernels_; !rest.empty(); rest = rest.subspan(first_bundle(rest).size()))
      std::ranges::move(stages_of(first_bundle(rest)), std::back_inserter(stages));
    for (std::span rest(stages); !rest.empty();) {
      const std::span run = rest.first(count_linkable(rest));
      const std::size_t together = pays_to_link(run) ? run.size() : 1;
      for (std::size_t first = 0; first < run.size(); first += together)
        chain_.launches.push_back(write_launch(run.subspan(first, together)));
      rest = rest.subspan(run.size());
    }
    std::ranges::copy(questions_.guards(), std::back_inserter(chain_.guards));
    return std::move(chain_);
  }

 private:
  std::optional<Member> member_for(const Kernel& kernel, const Kernel& first) {
    const auto has_work = [points = count_points(*kernel.work), terms = count_terms(*kernel.work)](
                              const Bindings& at) { return at(points) > 0 && at(terms) > 0; };
    // It comes before the kernel's own guards, which may divide by its sizes.
    if (!chain_.guards.emplace_back(Guard{has_work, has_work(sizes_)}).answer) return std::nullopt;
    Member member{static_cast<std::size_t>(&kernel - kernels_.data()), &kernel,
                  write_variant(kernel, limits_, sizes_), inputs_from(first, kernel)};
    std::ranges::move(member.variant.guards, std::back_inserter(chain_.guards));
    return member;
  }

  std::vector<Stage> stages_of(std::span<const Kernel> bundle) {
    std::vector<Stage> stages;
    std::optional<Member> first;
    for (const Kernel& kernel : bundle) {
      std::optional<Member> member = member_for(kernel, bundle[0]);
      if (!member) continue;
      if (&kernel == bundle.data() && is_first_read(bundle)) {
        first = std::move(member);
        continue;
      }
      const auto found = std::ranges::find_if(
          stages, [&](const Stage& stage) { return can_join(stage, *member, limits_); });
      (found != stages.end() ? *found : stages.emplace_back()).push_back(std::move(*member));
    }
    if (first) add_first(std::move(*first), stages);
    return stages;
  }

  /// Puts a bundle's first kernel in front of those that read it: as the lead of some, if that
  /// pays.
  void add_first(Member first, std::vector<Stage>& stages) {
    constexpr std::int64_t most_copied_bytes = 2 << 20;
    const auto led =
        std::ranges::find_if(stages, [](const Stage& stage) { return led_groups(stage) != 0; });
    const Region& region = std::get<MapKernel>(*first.kernel->work).body;
    const Dim bytes = divide_up(region.space.count() * size_of(region.dtype()), 64) * 64;
    if (led == stages.end() || !limits_.has_barriers_in_branches ||
        !can_join(*led, first, limits_) || !questions_.holds(equals(first.passes()[0].groups, 1)) ||
        !questions_.holds(led_groups(*led) * bytes <= most_copied_bytes)) {
      stages.insert(stages.begin(), {std::move(first)});
      return;
    }
    first.lead_bytes = bytes;
    led->push_back(std::move(first));
    std::rotate(stages.begin(), led, led + 1);
  }

  /// How many of the first stages could be one launch.
  std::size_t count_linkable(std::span<const Stage> stages) const {
    constexpr std::size_t most_parameters = 4096 / 8 - 2;  // Any of NVIDIA's drivers takes so many.
    const auto can_link = [&](const Member& member) {
      return !member.variant.has_tiles && can_share(stages[0][0], member, limits_) &&
             (limits_.has_barriers_in_branches || !has_barriers(member));
    };
    std::size_t count = 0;
    for (std::size_t parameters = 0; limits_.has_chains && count < stages.size(); ++count) {
      parameters += count_parameters(stages[count]);
      if (parameters > most_parameters || !std::ranges::all_of(stages[count], can_link)) break;
    }
    return std::max<std::size_t>(count, 1);
  }

  /// Each group takes time to wait for its turn, so there must be few. The copy of a growing cache
  /// does not count, since an append in place does without it.
  bool pays_to_link(std::span<const Stage> stages) {
    constexpr std::size_t fewest_stages = 3;
    constexpr std::int64_t most_groups_per_unit = 8;
    if (stages.size() < fewest_stages) return false;
    Dim groups = 0;
    for (const Stage& stage : stages) {
      for (const Member& member : stage)
        groups += copied_input(*member.kernel) ? 0 : member.passes()[0].groups;
    }
    return questions_.holds(groups <=
                            most_groups_per_unit * limits_.compute_units * std::ssize(stages));
  }

  std::span<const Kernel> kernels_;
  const Limits& limits_;
  const Bindings& sizes_;
  Arguments questions_;
  ChainVariant chain_;
};

}  // namespace

ChainVariant write_chain(std::span<const Kernel> kernels, const Limits& limits,
                         const Bindings& sizes) {
  return ChainWriter(kernels, limits, sizes).write();
}

std::vector<std::vector<Kernel>> chains_of(std::span<const Kernel* const> kernels,
                                           const Limits& limits) {
  std::vector<std::vector<Kernel>> chains;
  for (const Kernel* kernel : kernels) {
    const bool goes_on =
        kernel->link == Link::Beside || (kernel->link == Link::After && limits.has_chains);
    if (chains.empty() || !goes_on) chains.emplace_back();
    chains.back().push_back(*kernel);
  }
  return chains;
}

std::span<const Kernel> first_bundle(std::span<const Kernel> kernels) {
  return {kernels.begin(),
          std::find_if(kernels.begin() + 1, kernels.end(),
                       [](const Kernel& kernel) { return kernel.link != Link::Beside; })};
}

bool is_first_read(std::span<const Kernel> bundle) {
  return std::ranges::any_of(
      bundle, [&](const Kernel& kernel) { return !inputs_from(bundle[0], kernel).empty(); });
}

Symbols symbols_of(std::span<const Kernel> kernels) {
  Symbols symbols;
  for (const Kernel& kernel : kernels) {
    for (const Symbol* symbol : kernel.symbols) add_symbols(Dims{Dim::of(symbol)}, symbols);
  }
  return symbols;
}

}  // namespace tsrun::opencl
