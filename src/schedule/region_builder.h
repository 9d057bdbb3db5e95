#pragma once

#include <functional>
#include <map>

#include "schedule/fusion.h"
#include "schedule/schedule.h"

namespace tsrun {

/// What the regions of one program share while it is fused, from the outputs backwards.
struct FusionState {
  const Program& program;
  const std::vector<int>& device_of;
  FusionOptions options;
  std::vector<int> uses = count_uses(program);
  std::vector<bool> constant = find_constants(program);
  std::vector<bool> stored = std::vector<bool>(program.size());  ///< Some kernel reads its buffer.

  /// Whether `value` may be computed inside the kernel that writes `root`.
  bool can_join(ValueId value, ValueId root) const;
  bool is_beside(ValueId a, ValueId b) const {
    return device_of[program[a].origin] == device_of[program[b].origin];
  }
  /// The host has kernels that other devices lack.
  bool is_on_host(ValueId value) const { return device_of[program[value].origin] == host_device; }
  /// Whether `value` is computed once and for all, while `root` is computed in each run.
  bool is_hoisted(ValueId value, ValueId root) const {
    return options.hoist_constants && constant[value] && !constant[root];
  }
  /// At the usual sizes.
  double estimate(Dim size) const { return static_cast<double>(program.usual.estimate(size)); }
  /// Asks for a kernel that writes `value` to memory. Gives the value that owns that memory.
  ValueId store(ValueId value);
  /// Makes `value` an input of `kernel`, so that another kernel must store it. Gives its number.
  int add_input(Kernel& kernel, ValueId value);
};

/// Grows one region of a kernel backwards from its result, as far as fusing pays.
///
/// Each value is asked for through a layout. A map passes the layout on to its inputs, a reshape
/// changes no position, and a view composes it with its own. Values are settled from the last to
/// the first, so all of a value's users in the region are known by then.
class RegionBuilder {
 public:
  /// The region loops over `extents`, and its results go to `destination`.
  RegionBuilder(FusionState& state, Kernel& kernel, Dims extents, Layout destination);

  /// The region whose result is `value`, in row-major order. With `allow_core`, one reduction or
  /// matrix product may stand at its start, which makes the region that primitive's epilogue.
  Region build(ValueId value, bool allow_core);

  /// The region for `value` as `view` shows it. It has its own copy of each map whose count is a
  /// multiple of `large`, whoever else uses that.
  Region build_anew(ValueId value, Layout view, Dim large);

  /// That reduction or product, or -1.
  ValueId core() const { return core_; }

 private:
  /// A value seen through one layout. It becomes a term, or stands for the request of its input.
  struct Request {
    int layout = 0;
    int same_as = -1;
    Term term;
  };
  struct Wanted {
    std::vector<int> requests;
    int uses_inside = 0;
  };

  /// A composite::Softmax among the values, by the requests for it and for its operand.
  struct Softmax {
    std::vector<int> results;
    ValueId operand;
    std::vector<int> operands;
  };

  int request(ValueId value, int layout);
  void settle(ValueId value, const Wanted& wanted);
  bool try_view(ValueId value, const Wanted& wanted, bool is_exclusive);
  bool try_map(ValueId value, const Wanted& wanted);
  bool is_better_stored(ValueId value, const Wanted& wanted) const;
  bool is_used_in_place(ValueId value, const Wanted& wanted) const;
  bool try_core(ValueId value, const Wanted& wanted);
  bool try_row_reduction(ValueId value, const Wanted& wanted);
  bool is_once_per_row(ValueId value, const Wanted& wanted) const;
  void make_terms(const Wanted& wanted, const Term& term);
  int add_layout(Layout layout);
  void note_softmax(ValueId value, const Wanted& wanted);
  Region finish();

  FusionState& state_;
  const Program& program_;
  Kernel& kernel_;
  Space space_;
  Dims sizes_;
  std::map<ValueId, Wanted, std::greater<>> wanted_;
  std::vector<Request> requests_;
  std::vector<int> terms_;  ///< The requests that became terms, users first.
  std::vector<Softmax> softmaxes_;
  double waste_ = 0;  ///< Work that fusing repeats, in additions.
  bool allow_core_ = false;
  bool allow_rows_ = false;
  bool keep_last_axis_ = false;
  ValueId core_ = -1;
  std::optional<Dim> large_;
};

}  // namespace tsrun
