#pragma once

#include "runtime/context.h"
#include "runtime/workspace.h"
#include "schedule/schedule.h"

namespace tsrun {

/// The memory behind the buffers of a plan: its inputs, the weights that it shares with other
/// plans, its share of the workspace, and what it hands on.
class PlanMemory {
 public:
  /// Gives each product of the schedule the weight that it will pack. All four must outlive it.
  PlanMemory(const Program& program, Schedule& schedule, Context& context, Workspace& workspace);

  const Block& operator[](int buffer) const { return *buffers_[buffer].block; }

  /// The buffers of the program's inputs.
  const std::vector<int>& fed() const { return fed_; }
  /// One that `is_donated` may be written.
  void feed(int buffer, Block block, bool is_donated);

  /// Calls `run` for each step of the setup whose result no other plan has made.
  void set_up(const std::function<void(int step)>& run);
  /// Once those have all succeeded: shares their results.
  void finish_setup();
  /// A result that somebody still holds keeps its memory, so the phase will write to other.
  void begin(Phase phase);

  /// How many more bytes each device must give for buffers of these sizes.
  std::map<int, std::size_t> shortfall(const std::vector<std::size_t>& bytes) const;
  /// Allocates those that are shared or its own. Others get their memory when they are written.
  void reserve(const std::vector<std::size_t>& bytes);
  /// The memory for a step to write that many bytes to.
  std::byte* for_writing(int buffer, std::size_t bytes) {
    const Block& block = (*this)[buffer];
    return block.memory && bytes <= block.capacity ? block.memory.get() : grow(buffer, bytes);
  }
  /// Gives back the pooled memory that a step was the last to read.
  void note_done(const Schedule::Step& step) {
    if (has_pooled_) count_reads(step);
  }
  /// Makes the memory of `from` that of `to`, if it may be written and has room. Gives whether it
  /// did.
  bool hand_over(int from, int to, std::size_t bytes);
  /// Reverses that for an input, which can then be used again.
  void hand_back(int from, int to);

 private:
  struct Buffer {
    Block own;
    Block* block = nullptr;            ///< Its own, or a slot of the workspace.
    std::optional<Recycler> recycler;  ///< If its contents outlive a run.
    std::shared_ptr<Weight> weight;
    bool is_donated = false;
    int reads_left = 0;
  };

  void find_weights(Schedule& schedule);
  void find_packed_weights(const Schedule::Step& step, Kernel& kernel, WeightStore::Found& found);
  void take_slots();
  std::vector<bool> find_read_after_setup() const;
  std::vector<int> find_setup_steps();
  void run_on_lent_constants(int step, std::size_t input, const std::function<void(int)>& run);
  const Tensor* constant_in(int buffer) const;
  std::byte* grow(int buffer, std::size_t bytes);
  void count_reads(const Schedule::Step& step);
  void free(int buffer);
  bool is_pooled(int buffer) const { return schedule_.buffers[buffer].pooled_reads > 0; }

  const Program& program_;
  const Schedule& schedule_;
  Context& context_;
  Workspace& workspace_;
  std::vector<Buffer> buffers_;
  std::vector<int> fed_;
  std::vector<int> handed_;
  bool has_pooled_ = false;
};

}  // namespace tsrun
