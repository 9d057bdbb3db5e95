#include "backends/opencl/launch_source.h"

#include "core/text.h"

namespace tsrun::opencl {
namespace {

/// Its body sees `group`, `id` and `room`.
std::string kernel_text(const Recipe::Pass& pass, Ptx ptx,
                        const std::vector<std::string>& parameters, std::string_view body) {
  // The remainder tells the compiler the range of an id.
  return cat("kernel __attribute__((reqd_work_group_size(", pass.group_size, ", 1, 1))) void ",
             pass.name, "(", join(parameters), ") {\n  local ulong room[",
             divide_up(std::max<std::int64_t>(*pass.local_bytes, 1), 8),
             "] __attribute__((aligned(", ptx == Ptx::Hopper ? 1024 : 32, ")));\n",
             "  const size_t group = get_group_id(0);\n  const uint id = get_local_id(0) % ",
             pass.group_size, ";\n", body, "}\n");
}

/// NVIDIA's compiler takes what a `const restrict` pointer reads to be constant for the whole
/// launch, even if that is a parameter of a function.
std::string without_restrict(std::string text) {
  constexpr std::string_view word = " restrict ";
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos;)
    text.replace(at, word.size(), " ");
  return text;
}

/// Gives a kernel to each pass that is a function.
LaunchSource write_alone(const Member& member) {
  LaunchSource launch{member.variant.source, member.variant.recipe, {member.place}};
  std::vector<std::string> parameters;
  std::vector<std::string> names;
  for (const std::string& type : member.variant.parameters)
    parameters.push_back(cat(type, " ", names.emplace_back(cat("p", names.size()))));
  for (Recipe::Pass& pass : launch.recipe.passes) {
    if (!pass.local_bytes) continue;
    const std::string call = cat("  ", pass.name, "(", join(names), ", group, id, room);\n");
    pass.name += "_alone";
    launch.source.text += kernel_text(pass, launch.source.ptx, parameters, call);
  }
  return launch;
}

/// Writes the kernel of a launch that is shared. The groups of its range r end at `end<r>`.
class SharedWriter {
 public:
  explicit SharedWriter(std::span<const Stage> stages) {
    for (const Stage& stage : stages) {
      for (std::size_t pass = 0; pass < stage[0].passes().size(); ++pass) add_stage(stage, pass);
    }
    launch_.recipe.is_chain = stages_.size() > 1;
    reads_own_results_ = launch_.recipe.is_chain || stages[0][0].is_lead();
  }

  LaunchSource write() && {
    std::string body;
    for (const auto& [first, end] : stages_)
      body += cat(branch(first > 0, end, ranges_.size()), "{\n", stage_text(first, end), "  }\n");
    if (launch_.recipe.is_chain) body = in_turn(body);
    const Recipe::Pass pass{"$_shared", 0, ranges_[0].pass->group_size, local_bytes_};
    launch_.source.text += kernel_text(pass, launch_.source.ptx, parameters(), body);
    launch_.recipe.passes = {pass};
    launch_.recipe.buffers = buffers_.size();
    return std::move(launch_);
  }

 private:
  /// One pass of one kernel.
  struct Range {
    const Member* member;
    const Recipe::Pass* pass;
    std::vector<std::string> arguments;
  };
  /// Where the ranges of a stage start and end.
  using Extent = std::pair<std::size_t, std::size_t>;
  struct Buffer {
    ValueId value;
    std::string element;
    bool is_written = false;
  };

  void add_stage(const Stage& stage, std::size_t pass) {
    stages_.emplace_back(ranges_.size(), ranges_.size() + stage.size());
    for (const Member& member : stage) add_range(member, member.passes()[pass]);
    Dim& scratch = launch_.recipe.scratch_bytes;
    scratch = max(scratch, max(stage[0].variant.recipe.scratch_bytes,
                               led_groups(stage) * stage[0].lead_bytes));
  }

  void add_range(const Member& member, const Recipe::Pass& pass) {
    const Recipe& own = member.variant.recipe;
    Range& range = ranges_.emplace_back(Range{&member, &pass});
    Recipe::Range& share = launch_.recipe.ranges.emplace_back(Recipe::Range{pass.groups});
    for (std::size_t i = 0; i < own.buffers; ++i)
      range.arguments.push_back(cat("b", share.buffers.emplace_back(buffer_for(member, i))));
    if (own.scratch_bytes != 0) range.arguments.emplace_back("scratch");
    for (const Dim number : own.arguments) range.arguments.push_back(add_number(number));
    launch_.members.push_back(member.place);
    local_bytes_ = std::max(local_bytes_, *pass.local_bytes);
  }

  /// Each buffer adds to the driver's time for a launch, so a value is passed only once.
  std::size_t buffer_for(const Member& member, std::size_t index) {
    const bool is_output = index == member.kernel->inputs.size();
    const Buffer wanted{is_output ? member.kernel->output : member.kernel->inputs[index],
                        std::string(type_name(member.variant.elements[index]))};
    const auto is_it = [&](const Buffer& buffer) {
      return buffer.value == wanted.value && buffer.element == wanted.element;
    };
    const std::size_t place = std::ranges::find_if(buffers_, is_it) - buffers_.begin();
    if (place == buffers_.size()) buffers_.push_back(wanted);
    buffers_[place].is_written |= is_output;
    return place;
  }

  std::string add_number(Dim number) {
    launch_.recipe.arguments.push_back(number);
    return cat("n", launch_.recipe.arguments.size() - 1);
  }

  std::vector<std::string> parameters() const {
    const Recipe& recipe = launch_.recipe;
    std::vector<std::string> all;
    for (const Buffer& buffer : buffers_)
      all.push_back(cat(buffer.is_written ? "global " : "global const ", buffer.element,
                        reads_own_results_ ? "* b" : "* restrict b", all.size()));
    if (recipe.scratch_bytes != 0) all.emplace_back("global ulong* scratch");
    if (recipe.is_chain) all.emplace_back("global uint* ended");
    for (std::size_t i = 0; i < recipe.arguments.size(); ++i) all.push_back(cat("long n", i));
    for (std::size_t r = 0; r < ranges_.size(); ++r) all.push_back(cat("uint end", r));
    return all;
  }

  static std::string start_of(std::size_t range) {
    return range == 0 ? "0" : cat("end", range - 1);
  }

  /// The head of the branch for the ranges up to `end`, of those up to `last_end`.
  static std::string branch(bool follows, std::size_t end, std::size_t last_end) {
    return cat(follows ? "  else " : "  ",
               end < last_end ? cat("if (group < end", end - 1, ") ") : "");
  }

  /// An expression that is `choice(r)` in the groups of each range r.
  static std::string chosen(std::size_t first, std::size_t end,
                            const std::function<std::string(std::size_t)>& choice) {
    std::string text;
    for (std::size_t r = first; r + 1 < end; ++r)
      text += cat("group < end", r, " ? ", choice(r), " : ");
    return text + choice(end - 1);
  }

  /// NVIDIA's GPUs start the groups in order, so those that are awaited have begun.
  std::string in_turn(std::string_view body) {
    launch_.source.ptx = Ptx::Ampere;
    const auto start_of_stage = [&](std::size_t range) {
      return start_of(std::ranges::upper_bound(stages_, range, {}, &Extent::second)->first);
    };
    const std::string awaited = chosen(0, ranges_.size(), start_of_stage);
    return cat("  const uint awaited = ", awaited, ";\n",
               "  if (id == 0 && awaited > 0) AWAIT_COUNT(ended, awaited);\n",
               "  barrier(CLK_GLOBAL_MEM_FENCE);\n", body, "  barrier(CLK_GLOBAL_MEM_FENCE);\n",
               "  if (id == 0) COUNT_UP(ended, end", ranges_.size() - 1, ");\n");
  }

  /// Members with the same text share one call, so that it is compiled once.
  std::string stage_text(std::size_t start, std::size_t stage_end) {
    const auto text_of = [&](std::size_t r) -> const std::string& {
      return ranges_[r].member->variant.source.text;
    };
    std::string text;
    for (std::size_t first = start, end = 0; first < stage_end; first = end) {
      const bool is_lead = ranges_[first].member->is_lead();
      for (end = first + 1; end < stage_end && text_of(end) == text_of(first) && !is_lead;) ++end;
      add_source(first);
      text += is_lead ? lead_call(first, stage_end)
                      : branch(first > start, end, stage_end) + call(first, end, start);
    }
    return text;
  }

  void add_source(std::size_t range) {
    const KernelSource& own = ranges_[range].member->variant.source;
    KernelSource& source = launch_.source;
    source.seconds_to_compile += own.seconds_to_compile;
    const std::string text = with_name(own.text, cat("$_", range));
    source.text += reads_own_results_ ? without_restrict(text) : text;
    source.dtypes.insert(own.dtypes.begin(), own.dtypes.end());
    source.ptx = std::max(source.ptx, own.ptx);
  }

  std::string function_of(std::size_t range) const {
    return with_name(ranges_[range].pass->name, cat("$_", range));
  }

  std::string call(std::size_t first, std::size_t end, std::size_t lead) const {
    std::string text = function_of(first) + "(";
    for (std::size_t i = 0; i < ranges_[first].arguments.size(); ++i) {
      const auto argument = [&](std::size_t r) {
        const bool is_led = ranges_[lead].member->is_lead() &&
                            std::ranges::count(ranges_[r].member->led_inputs, i) > 0;
        return is_led ? cat("(leads ? led : ", ranges_[r].arguments[i], ")")
                      : ranges_[r].arguments[i];
      };
      text += chosen(first, end, argument) + ", ";
    }
    return cat(text, "group - (", chosen(first, end, start_of), "), id, room);\n");
  }

  /// Its own group makes the lead's true output. If the lead is not to run, it has no group.
  /// The text ends in an empty branch for that group, which the calls of the others continue.
  std::string lead_call(std::size_t lead, std::size_t stage_end) {
    const Member& member = *ranges_[lead].member;
    std::size_t last = lead;
    while (last + 1 < stage_end && !ranges_[last + 1].member->led_inputs.empty()) ++last;
    const std::size_t output = member.kernel->inputs.size();
    const std::string type = cat("global ", type_name(member.variant.elements[output]), "*");
    std::vector<std::string> arguments = ranges_[lead].arguments;
    const std::string own = std::exchange(arguments[output], "led");
    return cat("  const bool leads = end", lead, " > ", start_of(lead), ";\n  ", type,
               " const led = group < end", lead, " ? ", own, " : (", type,
               ")(scratch + (group - end", lead, ") * ", add_number(member.lead_bytes / 8),
               ");\n  if (leads && group < end", last, ") {\n    ", function_of(lead), "(",
               join(arguments), ", 0, id, room);\n",
               "    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n  }\n  if (group < end",
               lead, ") {}\n");
  }

  std::vector<Range> ranges_;
  std::vector<Extent> stages_;
  std::vector<Buffer> buffers_;
  std::int64_t local_bytes_ = 0;
  bool reads_own_results_ = false;
  LaunchSource launch_{{.seconds_to_compile = 0}};
};

}  // namespace

Dim led_groups(const Stage& stage) {
  Dim groups = 0;
  for (const Member& member : stage)
    groups += member.led_inputs.empty() ? 0 : member.passes()[0].groups;
  return groups;
}

LaunchSource write_launch(std::span<Stage> stages) {
  if (stages.size() == 1 && stages[0].size() == 1) return write_alone(stages[0][0]);
  for (Stage& stage : stages) {
    std::ranges::stable_sort(stage, {}, [](const Member& member) {
      return std::tuple(!member.is_lead(), member.led_inputs.empty(),
                        std::string_view(member.variant.source.text));
    });
  }
  return SharedWriter(stages).write();
}

}  // namespace tsrun::opencl
