#include "runtime/plan_outline.h"

#include <map>
#include <set>

#include "core/text.h"
#include "runtime/plan.h"

namespace tsrun {
namespace {

/// A list of names, each once, in the order in which they first came.
class Names {
 public:
  void add(const std::string& name) {
    if (seen_.insert(name).second) names_.push_back(name);
  }
  std::vector<std::string> take() { return std::move(names_); }

 private:
  std::set<std::string> seen_;
  std::vector<std::string> names_;
};

class Outliner {
 public:
  explicit Outliner(const Plan& plan) : plan_(plan), program_(plan.program()) {
    for (const Origin& origin : program_.origins) {
      if (origin.result >= 0) by_result_.emplace(program_.storage_of(origin.result), &origin);
    }
  }

  std::vector<StepOutline> run() {
    const Schedule& schedule = plan_.schedule();
    for (const Schedule::Step& step : schedule.steps) {
      StepOutline outline{.is_constant = step.phase == Phase::Setup || step.is_deferred,
                          .open_type = type_of(step.value),
                          .type = program_.usual.estimate(type_of(step.value)),
                          .device = plan_.device_name(schedule.buffers[step.output].device)};
      if (step.kind == Schedule::Step::Kind::Transfer) {
        outline.kind = StepOutline::Kind::Transfer;
        outline.nodes = {program_.origin_of(step.value).path()};
        outline.from = plan_.device_name(schedule.buffers[step.inputs[0]].device);
      } else {
        add_kernel(schedule.kernels[step.kernel], outline);
      }
      steps_.push_back(std::move(outline));
    }
    return std::move(steps_);
  }

 private:
  /// Primitives work on shapes of their own, so this prefers the one that the user's op gave.
  const ValueType& type_of(ValueId value) const {
    const ValueId result = program_.origin_of(value).result;
    return program_[result >= 0 && program_.storage_of(result) == value ? result : value].type;
  }

  void add_kernel(const Kernel& kernel, StepOutline& outline) {
    const auto* host = program_[kernel.output].as<prim::Host>();
    add_sources(kernel, outline);
    writers_.emplace(kernel.output, static_cast<int>(steps_.size()));
    if (!kernel.work && host == nullptr) return;
    outline.kind = StepOutline::Kind::Kernel;
    outline.op = kernel.work ? describe(kernel) : host->label;
    outline.op_type = op_type_of(kernel);
    outline.is_open = !kernel.symbols.empty();
    outline.work = work_of(program_, kernel, program_.usual);
    add_nodes(kernel, outline);
  }

  /// Those that it came from, and those that were merged into them.
  void add_nodes(const Kernel& kernel, StepOutline& outline) const {
    Names nodes;
    Names gradients;
    for (const ValueId value : kernel.covers) {
      const Origin& origin = program_.origin_of(value);
      // Layers with equal biases share the view of them, which bears the name of the first.
      const bool is_shared = !origin.inner.empty() && value != kernel.output &&
                             program_[program_.source_of(value)].as<prim::Constant>() != nullptr;
      if (is_shared) continue;
      nodes.add(origin.path());
      if (origin.differentiates) gradients.add(origin.differentiates->path());
      for (auto [entry, end] = by_result_.equal_range(value); entry != end; ++entry)
        nodes.add(entry->second->path());
    }
    outline.nodes = nodes.take();
    outline.gradients_of = gradients.take();
  }

  void add_sources(const Kernel& kernel, StepOutline& outline) const {
    std::set<int> sources;
    std::set<std::string> feeds;
    for (const ValueId input : kernel.inputs) {
      const auto* given = program_[input].as<prim::Input>();
      if (given != nullptr && given->source == prim::Input::Source::Feed)
        feeds.insert(program_.origin_of(input).node);
      for (auto [entry, end] = writers_.equal_range(input); entry != end; ++entry) {
        const StepOutline& writer = steps_[entry->second];
        if (writer.kind == StepOutline::Kind::Kernel) {
          sources.insert(entry->second);
        } else if (program_[input].as<prim::Group>() == nullptr) {
          sources.insert(writer.sources.begin(), writer.sources.end());
          feeds.insert(writer.feeds.begin(), writer.feeds.end());
        }
      }
    }
    outline.sources = {sources.begin(), sources.end()};
    outline.feeds = {feeds.begin(), feeds.end()};
  }

  std::string op_type_of(const Kernel& kernel) const {
    std::map<OriginId, double> flops;
    // Of ops that only move data, the one whose result it is.
    OriginId heaviest = program_[kernel.output].origin;
    for (const ValueId value : kernel.covers) {
      const OriginId origin = program_[value].origin;
      flops[origin] += cost_of(program_, value, program_.usual).flops;
      if (flops[origin] > flops[heaviest]) heaviest = origin;
    }
    const Origin& origin = program_.origins[heaviest];
    if (origin.differentiates && !origin.differentiates->op.empty())
      return origin.differentiates->op + " gradient";
    return origin.op.empty() ? "copy" : origin.op;
  }

  const Plan& plan_;
  const Program& program_;
  std::multimap<ValueId, const Origin*> by_result_;
  std::multimap<ValueId, int> writers_;
  std::vector<StepOutline> steps_;
};

}  // namespace

std::vector<StepOutline> outline_of(const Plan& plan) { return Outliner(plan).run(); }

std::string describe_nodes(const StepOutline& step) {
  constexpr std::size_t most = 6;
  std::string text = join_some(step.nodes, most);
  if (step.gradients_of.empty()) return text;
  return cat(text, " (gradient of ", join_some(step.gradients_of, most), ")");
}

}  // namespace tsrun
