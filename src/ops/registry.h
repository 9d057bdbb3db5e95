#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "ops/op.h"

namespace tsrun {

/// It is filled a file at a time, as far as a name needs, since making all ops would slow the
/// start.
class Registry {
 public:
  /// Adds `op` to the group that is being filled. Its names must be new.
  void add(Op op, const OpExample& example);

  /// By name or alias. Null if there is none.
  const Op* find(std::string_view name);
  /// For a name that is known to exist.
  const Op& at(std::string_view name);

  /// In the order of their groups.
  const std::deque<Op>& all();
  /// Names and aliases, sorted.
  std::vector<std::string> names();

 private:
  /// False if none is left.
  bool add_next_file();

  std::mutex mutex_;
  std::size_t files_ = 0;  ///< How many have been added.
  std::deque<Op> ops_;
  std::unordered_map<std::string_view, const Op*> by_name_;
};

/// All of tsrun's ops.
Registry& registry();

// One function for each file of ops in ops/library.
void add_arithmetic_ops(Registry& ops);
void add_math_ops(Registry& ops);
void add_logic_ops(Registry& ops);
void add_activation_ops(Registry& ops);
void add_reduction_ops(Registry& ops);
void add_linear_ops(Registry& ops);
void add_factorizing_ops(Registry& ops);
void add_statistics_ops(Registry& ops);
void add_quantization_ops(Registry& ops);
void add_einsum_ops(Registry& ops);
void add_creation_ops(Registry& ops);
void add_shape_ops(Registry& ops);
void add_joining_ops(Registry& ops);
void add_indexing_ops(Registry& ops);
void add_axis_ops(Registry& ops);
void add_tuple_ops(Registry& ops);
void add_vision_ops(Registry& ops);
void add_scattering_ops(Registry& ops);
void add_selection_ops(Registry& ops);
void add_ordering_ops(Registry& ops);
void add_convolution_ops(Registry& ops);
void add_layer_ops(Registry& ops);
void add_recurrent_ops(Registry& ops);
void add_loss_ops(Registry& ops);
void add_random_ops(Registry& ops);
void add_image_ops(Registry& ops);
void add_interpolation_ops(Registry& ops);
void add_string_ops(Registry& ops);
void add_token_ops(Registry& ops);
void add_sound_ops(Registry& ops);
void add_spectrum_ops(Registry& ops);
void add_encoding_ops(Registry& ops);
void add_tree_ops(Registry& ops);
void add_svm_ops(Registry& ops);
void add_variable_ops(Registry& ops);
void add_gradient_ops(Registry& ops);
void add_optimizer_ops(Registry& ops);
void add_schedule_ops(Registry& ops);
void add_conditional_ops(Registry& ops);
void add_loop_ops(Registry& ops);
void add_chain_ops(Registry& ops);
void add_check_ops(Registry& ops);
void add_premise_ops(Registry& ops);

}  // namespace tsrun
