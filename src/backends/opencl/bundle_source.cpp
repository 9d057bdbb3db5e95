#include "backends/opencl/bundle_source.h"

#include "core/text.h"

namespace tsrun::opencl {
namespace {

struct Member {
  std::size_t place;
  std::size_t buffers;
  Variant variant;
  std::vector<std::size_t> led_inputs;  ///< Those that are the output of the bundle's first kernel.
  Dim lead_bytes = 0;                   ///< For a lead: the room for a copy of its output.

  bool is_lead() const { return lead_bytes != 0; }
  const Recipe::Pass& pass() const { return variant.recipe.passes[0]; }
  const std::vector<std::string>& parameters() const { return variant.entry->parameters; }
};

using Members = std::vector<Member>;

/// All the groups of a launch take as much local memory as the greediest.
bool can_join(const Members& members, const Member& next, const Limits& limits) {
  constexpr std::size_t most_parameters = 120;
  const Variant& first = members[0].variant;
  const Variant& other = next.variant;
  if (!first.entry || !other.entry || !first.recipe.sites.empty() || !other.recipe.sites.empty())
    return false;
  const bool has_barriers = first.entry->local_bytes > 0 || other.entry->local_bytes > 0;
  if (has_barriers && !limits.has_barriers_in_branches && first.source.text != other.source.text)
    return false;
  std::size_t parameters = next.parameters().size() + 1;
  for (const Member& member : members) parameters += member.parameters().size() + 1;
  return parameters <= most_parameters && members[0].pass().group_size == next.pass().group_size &&
         first.source.has_tiles == other.source.has_tiles &&
         (!first.source.has_tiles || first.entry->local_bytes == other.entry->local_bytes);
}

/// An expression that is `choice(m)` in the groups of each member m of a range.
std::string chosen(std::size_t first, std::size_t end,
                   const std::function<std::string(std::size_t)>& choice) {
  std::string text;
  for (std::size_t m = first; m + 1 < end; ++m)
    text += cat("group < end", m, " ? ", choice(m), " : ");
  return text + choice(end - 1);
}

/// Members with the same text share one call, so that it is compiled once.
std::string call_for(const Members& members, std::size_t first, std::size_t end) {
  std::string text = cat("$_", first, "_entry(");
  for (std::size_t i = 0; i < members[first].parameters().size(); ++i) {
    const auto argument = [&](std::size_t m) {
      const bool is_led = members[0].is_lead() && std::ranges::count(members[m].led_inputs, i) > 0;
      return is_led ? cat("(end0 ? led : p", m, "_", i, ")") : cat("p", m, "_", i);
    };
    text += chosen(first, end, argument) + ", ";
  }
  const auto start = [](std::size_t m) { return m == 0 ? "0" : cat("end", m - 1); };
  return cat(text, "group - (", chosen(first, end, start), "), id, room);\n");
}

/// Group 0 makes the lead's true output. If the lead is not to run, it has no group.
std::string lead_call_for(const Members& members) {
  const Member& lead = members[0];
  const auto last = std::ranges::count_if(
      members, [](const Member& member) { return !member.led_inputs.empty(); });
  const std::string& output = lead.parameters()[lead.buffers - 1];
  const std::string type = output.substr(0, output.find(" restrict"));
  std::string arguments;
  for (std::size_t i = 0; i < lead.parameters().size(); ++i)
    arguments += i + 1 == lead.buffers ? "led, " : cat("p0_", i, ", ");
  return cat("  ", type, " const led = group == 0 ? p0_", lead.buffers - 1, " : (", type,
             ")(scratch + (group - 1) * lead_words);\n", "  if (end0",
             last + 1 < std::ssize(members) ? cat(" && group < end", last) : "", ") {\n",
             "    $_0_entry(", arguments,
             "0, id, room);\n    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n  }\n",
             "  if (group < end0) {}\n");
}

std::string parameters_of(const Members& members) {
  std::vector<std::string> buffers;
  std::vector<std::string> numbers;
  std::vector<std::string> ends;
  for (std::size_t m = 0; m < members.size(); ++m) {
    for (std::size_t i = 0; const std::string& type : members[m].parameters()) {
      (i < members[m].buffers ? buffers : numbers).push_back(cat(type, " p", m, "_", i));
      ++i;
    }
    if (m + 1 < members.size()) ends.push_back(cat("uint end", m));
  }
  if (members[0].is_lead()) {
    buffers.emplace_back("global ulong* scratch");
    numbers.emplace_back("long lead_words");
  }
  buffers.insert(buffers.end(), numbers.begin(), numbers.end());
  buffers.insert(buffers.end(), ends.begin(), ends.end());
  return join(buffers);
}

KernelSource source_of(const Members& members) {
  KernelSource source{.has_tiles = members[0].variant.source.has_tiles};
  std::int64_t local_bytes = 1;
  std::string calls;
  for (std::size_t first = 0, end = 0; first < members.size(); first = end) {
    const Variant& own = members[first].variant;
    for (end = first + 1; end < members.size() &&
                          members[end].variant.source.text == own.source.text &&
                          !members[first].is_lead();)
      ++end;
    source.text += with_name(own.source.text, cat("$_", first));
    source.dtypes.insert(own.source.dtypes.begin(), own.source.dtypes.end());
    source.ptx = std::max(source.ptx, own.source.ptx);
    local_bytes = std::max(local_bytes, own.entry->local_bytes);
    calls += members[first].is_lead()
                 ? lead_call_for(members)
                 : cat(first > 0 ? "  else " : "  ",
                       end < members.size() ? cat("if (group < end", end - 1, ") ") : "",
                       call_for(members, first, end));
  }
  const std::size_t items = members[0].pass().group_size;
  // The remainder tells the compiler the range of an id.
  source.text +=
      cat("kernel __attribute__((reqd_work_group_size(", items, ", 1, 1))) void $_entry(",
          parameters_of(members), ") {\n", "  local ulong room[", divide_up(local_bytes, 8),
          "] __attribute__((aligned(", source.ptx == Ptx::Hopper ? 1024 : 32, ")));\n",
          "  const size_t group = get_group_id(0);\n  const uint id = get_local_id(0) % ", items,
          ";\n", calls, "}\n");
  return source;
}

Dim led_groups(const Members& members) {
  Dim groups = 0;
  for (const Member& member : members)
    groups += member.led_inputs.empty() ? 0 : member.pass().groups;
  return groups;
}

std::vector<std::size_t> inputs_from(const Kernel& first, const Kernel& kernel) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    if (kernel.inputs[i] == first.output) found.push_back(i);
  }
  return found;
}

BundleVariant::Part part_of(Members members) {
  const Variant& first = members[0].variant;
  if (!first.entry) return {first.source, first.recipe, {members[0].place}};
  if (members.size() == 1) return {source_of(members), first.recipe, {members[0].place}};
  std::ranges::stable_sort(members, {}, [](const Member& member) {
    return std::tuple(!member.is_lead(), member.led_inputs.empty(),
                      std::string_view(member.variant.source.text));
  });
  BundleVariant::Part part{source_of(members), {.passes = {members[0].pass()}}};
  for (const Member& member : members) {
    part.members.push_back(member.place);
    part.recipe.members.emplace_back(member.buffers, member.pass().groups);
    part.recipe.arguments = joined(part.recipe.arguments, member.variant.recipe.arguments);
  }
  if (members[0].is_lead()) {
    part.recipe.arguments.push_back(members[0].lead_bytes / 8);
    part.recipe.scratch_bytes = led_groups(members) * members[0].lead_bytes;
  }
  return part;
}

/// Puts the first kernel in front of those that read it: into the launch of some, if that pays.
void add_first(Member first, const Kernel& kernel, std::vector<Members>& launches,
               const Limits& limits, Arguments& questions) {
  constexpr std::int64_t most_copied_bytes = 2 << 20;
  const auto led = std::ranges::find_if(
      launches, [](const Members& members) { return led_groups(members) != 0; });
  const Region& region = std::get<MapKernel>(*kernel.work).body;
  const Dim bytes = divide_up(region.space.count() * size_of(region.dtype()), 64) * 64;
  if (led == launches.end() || !limits.has_barriers_in_branches || !can_join(*led, first, limits) ||
      !questions.holds(equals(first.pass().groups, 1)) ||
      !questions.holds(led_groups(*led) * bytes <= most_copied_bytes)) {
    launches.insert(launches.begin(), {std::move(first)});
    return;
  }
  first.lead_bytes = bytes;
  led->push_back(std::move(first));
  std::rotate(launches.begin(), led, led + 1);
}

}  // namespace

bool is_first_read(std::span<const Kernel> kernels) {
  return std::ranges::any_of(
      kernels, [&](const Kernel& kernel) { return !inputs_from(kernels[0], kernel).empty(); });
}

BundleVariant write_bundle(std::span<const Kernel> kernels, const Limits& limits,
                           const Bindings& sizes) {
  BundleVariant bundle;
  std::vector<Members> launches;
  std::optional<Member> first;
  for (std::size_t place = 0; place < kernels.size(); ++place) {
    const Kernel& kernel = kernels[place];
    const auto has_work = [points = count_points(*kernel.work), terms = count_terms(*kernel.work)](
                              const Bindings& at) { return at(points) > 0 && at(terms) > 0; };
    const bool works = has_work(sizes);
    bundle.guards.push_back({has_work, works});
    if (!works) continue;
    Member member{place, kernel.inputs.size() + 1, write_variant(kernel, limits, sizes),
                  inputs_from(kernels[0], kernel)};
    std::ranges::move(member.variant.guards, std::back_inserter(bundle.guards));
    if (place == 0 && is_first_read(kernels)) {
      first = std::move(member);
      continue;
    }
    const auto found = std::ranges::find_if(
        launches, [&](const Members& members) { return can_join(members, member, limits); });
    (found != launches.end() ? *found : launches.emplace_back()).push_back(std::move(member));
  }
  if (first) {
    Arguments questions(sizes, 0);
    add_first(std::move(*first), kernels[0], launches, limits, questions);
    std::ranges::copy(questions.guards(), std::back_inserter(bundle.guards));
  }
  for (Members& members : launches) bundle.parts.push_back(part_of(std::move(members)));
  return bundle;
}

std::vector<std::vector<Kernel>> bundles_of(std::span<const Kernel* const> kernels) {
  std::vector<std::vector<Kernel>> bundles;
  for (const Kernel* kernel : kernels) {
    if (bundles.empty() || !kernel->joins_previous) bundles.emplace_back();
    bundles.back().push_back(*kernel);
  }
  return bundles;
}

Symbols symbols_of(std::span<const Kernel> kernels) {
  Symbols symbols;
  for (const Kernel& kernel : kernels) {
    for (const Symbol* symbol : kernel.symbols) add_symbols(Dims{Dim::of(symbol)}, symbols);
  }
  return symbols;
}

}  // namespace tsrun::opencl
