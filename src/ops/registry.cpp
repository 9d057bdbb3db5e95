#include "ops/registry.h"

#include <array>
#include <stdexcept>

#include "core/text.h"

namespace tsrun {
namespace {

struct OpFile {
  std::string_view group;
  void (*add_ops)(Registry&);
};

constexpr auto op_files = std::to_array<OpFile>({
    {"Arithmetic", add_arithmetic_ops},
    {"Mathematical functions", add_math_ops},
    {"Comparison, logic and casts", add_logic_ops},
    {"Activations", add_activation_ops},
    {"Reductions", add_reduction_ops},
    {"Statistics", add_statistics_ops},
    {"Linear algebra", add_linear_ops},
    {"Linear algebra", add_einsum_ops},
    {"Linear algebra", add_factorizing_ops},
    {"Quantisation", add_quantization_ops},
    {"Making tensors", add_creation_ops},
    {"Shapes", add_shape_ops},
    {"Joining and splitting", add_joining_ops},
    {"Lists of tensors", add_tuple_ops},
    {"Indexing", add_indexing_ops},
    {"Indexing", add_axis_ops},
    {"Scattering", add_scattering_ops},
    {"Sizes that depend on data", add_selection_ops},
    {"Running totals and sorting", add_ordering_ops},
    {"Convolution and pooling", add_convolution_ops},
    {"Layers", add_layer_ops},
    {"Recurrent layers", add_recurrent_ops},
    {"Losses", add_loss_ops},
    {"Random values", add_random_ops},
    {"Images", add_image_ops},
    {"Images", add_interpolation_ops},
    {"Images", add_vision_ops},
    {"Sound and spectra", add_sound_ops},
    {"Sound and spectra", add_spectrum_ops},
    {"Strings", add_string_ops},
    {"Strings", add_token_ops},
    {"Features and labels", add_encoding_ops},
    {"Trees and support vectors", add_tree_ops},
    {"Trees and support vectors", add_svm_ops},
    {"Variables", add_variable_ops},
    {"Gradients", add_gradient_ops},
    {"Optimizers", add_optimizer_ops},
    {"Optimizers", add_schedule_ops},
    {"Control flow", add_conditional_ops},
    {"Control flow", add_loop_ops},
    {"Control flow", add_chain_ops},
    {"Printing and assertions", add_check_ops},
    {"Printing and assertions", add_premise_ops},
});

}  // namespace

void Registry::add(Op op, const OpExample& example) {
  op.group = op_files[files_].group;
  op.example = example;
  const Op& added = ops_.emplace_back(std::move(op));
  const auto add_name = [&](std::string_view name) {
    if (!by_name_.emplace(name, &added).second) throw std::logic_error(cat("two ops named ", name));
  };
  add_name(added.name);
  for (const std::string_view alias : added.aliases) add_name(alias);
}

bool Registry::add_next_file() {
  if (files_ == op_files.size()) return false;
  op_files[files_].add_ops(*this);
  ++files_;
  return true;
}

const Op* Registry::find(std::string_view name) {
  const std::lock_guard lock(mutex_);
  while (!by_name_.contains(name)) {
    if (!add_next_file()) return nullptr;
  }
  return by_name_.at(name);
}

const Op& Registry::at(std::string_view name) {
  const Op* op = find(name);
  if (op == nullptr) throw std::logic_error(cat("no op is named ", name));
  return *op;
}

const std::deque<Op>& Registry::all() {
  const std::lock_guard lock(mutex_);
  while (add_next_file()) {
  }
  return ops_;
}

std::vector<std::string> Registry::names() {
  std::vector<std::string> sorted;
  for (const Op& op : all()) {
    sorted.emplace_back(op.name);
    sorted.insert(sorted.end(), op.aliases.begin(), op.aliases.end());
  }
  std::ranges::sort(sorted);
  return sorted;
}

Registry& registry() {
  // Never destroyed: taking it apart would only delay the exit.
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace tsrun
