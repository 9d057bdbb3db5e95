#pragma once

#include "schedule/schedule.h"
#include "schedule/work.h"

namespace tsrun {

class Plan;

/// A step of a plan, in the terms of the model.
struct StepOutline {
  enum class Kind : std::uint8_t {
    Kernel,  ///< Also a call that only the host can make.
    Transfer,
    Control,  ///< A loop or a token, which takes no time of its own.
  };

  Kind kind = Kind::Control;
  bool is_constant = false;  ///< It depends on no feed or variable.
  std::vector<std::string> nodes;
  std::vector<std::string> gradients_of;  ///< The nodes through which it passes a gradient back.
  std::string op;                         ///< As in describe(): "matmul+add".
  std::string op_type;                    ///< The model's op that makes most of the work.
  ValueType open_type;
  TensorType type;  ///< At the usual sizes, or in a profile at the largest.
  std::string device;
  std::string from;  ///< For a transfer: the other device.
  Work work;
  bool is_open = false;            ///< Its work depends on a symbol.
  std::vector<int> sources;        ///< The earlier kernels whose results it reads.
  std::vector<std::string> feeds;  ///< The fed nodes that it reads.
};

/// One for each step, without those in the bodies of its loops.
std::vector<StepOutline> outline_of(const Plan& plan);

/// "h, train (gradient of h, logits)", cut short if there are many.
std::string describe_nodes(const StepOutline& step);

}  // namespace tsrun
