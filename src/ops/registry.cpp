#include "ops/registry.h"

#include <stdexcept>

#include "core/text.h"

namespace tsrun {

void Registry::add(Op op) {
  op.group = group_;
  const Op& added = ops_.emplace_back(std::move(op));
  const auto add_name = [&](std::string_view name) {
    if (!by_name_.emplace(name, &added).second) throw std::logic_error(cat("two ops named ", name));
  };
  add_name(added.name);
  for (const std::string_view alias : added.aliases) add_name(alias);
}

const Op* Registry::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<std::string> Registry::names() const {
  std::vector<std::string> sorted;
  sorted.reserve(by_name_.size());
  for (const auto& entry : by_name_) sorted.emplace_back(entry.first);
  std::ranges::sort(sorted);
  return sorted;
}

const Registry& registry() {
  // Never destroyed: taking it apart would only delay the exit.
  static const Registry* const instance = [] {
    auto* ops = new Registry;
    ops->by_name_.reserve(512);
    const auto fill = [&](std::string_view group, void (*add_ops)(Registry&)) {
      ops->group_ = group;
      add_ops(*ops);
    };
    fill("Arithmetic", add_arithmetic_ops);
    fill("Mathematical functions", add_math_ops);
    fill("Comparison, logic and casts", add_logic_ops);
    fill("Activations", add_activation_ops);
    fill("Reductions", add_reduction_ops);
    fill("Statistics", add_statistics_ops);
    fill("Linear algebra", add_linear_ops);
    fill("Linear algebra", add_einsum_ops);
    fill("Linear algebra", add_factorizing_ops);
    fill("Quantisation", add_quantization_ops);
    fill("Making tensors", add_creation_ops);
    fill("Shapes", add_shape_ops);
    fill("Joining and splitting", add_joining_ops);
    fill("Lists of tensors", add_tuple_ops);
    fill("Indexing", add_indexing_ops);
    fill("Indexing", add_axis_ops);
    fill("Scattering", add_scattering_ops);
    fill("Sizes that depend on data", add_selection_ops);
    fill("Running totals and sorting", add_ordering_ops);
    fill("Convolution and pooling", add_convolution_ops);
    fill("Layers", add_layer_ops);
    fill("Recurrent layers", add_recurrent_ops);
    fill("Losses", add_loss_ops);
    fill("Random values", add_random_ops);
    fill("Images", add_image_ops);
    fill("Images", add_interpolation_ops);
    fill("Images", add_vision_ops);
    fill("Sound and spectra", add_sound_ops);
    fill("Sound and spectra", add_spectrum_ops);
    fill("Strings", add_string_ops);
    fill("Strings", add_token_ops);
    fill("Features and labels", add_encoding_ops);
    fill("Trees and support vectors", add_tree_ops);
    fill("Trees and support vectors", add_svm_ops);
    fill("Variables", add_variable_ops);
    fill("Gradients", add_gradient_ops);
    fill("Optimizers", add_optimizer_ops);
    fill("Control flow", add_conditional_ops);
    fill("Control flow", add_loop_ops);
    fill("Printing and assertions", add_check_ops);
    fill("Printing and assertions", add_premise_ops);
    return ops;
  }();
  return *instance;
}

}  // namespace tsrun
