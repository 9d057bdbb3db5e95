#include "schedule/memory_plan.h"

#include <map>

namespace tsrun {
namespace {

using Buffer = Schedule::Buffer;

/// Marks the temporaries, and gives for each buffer the last step that reads it.
std::vector<std::size_t> find_lifetimes(Schedule& schedule) {
  std::vector<std::size_t> last_read(schedule.buffers.size());
  for (Buffer& buffer : schedule.buffers) buffer.is_temporary = buffer.given < 0;
  for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
    const Schedule::Step& step = schedule.steps[i];
    const auto read = [&](int input) {
      last_read[input] = i;
      Buffer& buffer = schedule.buffers[input];
      // A lazy step runs later than its place in the order says.
      if (buffer.written != step.phase || step.is_lazy) buffer.is_temporary = false;
    };
    std::ranges::for_each(step.inputs, read);
    if (step.flag >= 0) read(step.flag);
    if (step.is_lazy) schedule.buffers[step.output].is_temporary = false;
  }
  for (const int result : schedule.results) schedule.buffers[result].is_temporary = false;
  for (const int kept : schedule.kept) schedule.buffers[kept].is_temporary = false;
  return last_read;
}

/// Memory cannot be planned for a value whose size only the run tells, nor for one that is written
/// or read out of order.
void find_pooled_buffers(Schedule& schedule) {
  constexpr std::size_t fewest_bytes = 64 << 10;
  std::vector<int> reads(schedule.buffers.size());
  for (const Schedule::Step& step : schedule.steps) {
    for (const int input : step.inputs) ++reads[input];
  }
  for (const Schedule::Step& step : schedule.steps) {
    for (const int input : step.inputs) reads[input] *= step.phase == Phase::Compute ? 1 : 0;
  }
  for (const int result : schedule.results) reads[result] = 0;
  for (const int kept : schedule.kept) reads[kept] = 0;
  for (std::size_t i = 0; Buffer & buffer : schedule.buffers) {
    const int count = reads[i++];
    const bool is_unplanned =
        buffer.is_late || (!buffer.is_temporary && buffer.bytes >= fewest_bytes);
    if (buffer.written != Phase::Compute || !is_unplanned || count == 0) continue;
    buffer.pooled_reads = count;
    buffer.is_temporary = false;
  }
}

/// Finds the updates and appends that can be made in place.
void find_reuses(Schedule& schedule, const std::vector<std::size_t>& last_read) {
  std::vector<bool> is_taken(schedule.buffers.size());  // Read out of order, or after the run.
  for (const Schedule::Step& step : schedule.steps) {
    for (const int input : step.inputs) is_taken[input] = is_taken[input] || step.is_lazy;
  }
  for (const int result : schedule.results) is_taken[result] = true;
  for (const int kept : schedule.kept) is_taken[kept] = true;
  std::vector<bool> is_begun(schedule.buffers.size());
  for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
    Schedule::Step& step = schedule.steps[i];
    const bool is_first_writer = !is_begun[step.output];
    is_begun[step.output] = true;
    if (step.kind != Schedule::Step::Kind::Launch || step.phase != Phase::Compute ||
        !is_first_writer)
      continue;
    const std::optional<std::size_t> copied = copied_input(schedule.kernels[step.kernel]);
    const int buffer = copied ? step.inputs[*copied] : 0;
    const Buffer& input = schedule.buffers[buffer];
    if (copied && last_read[buffer] == i && !is_taken[buffer] &&
        (input.is_temporary || input.given >= 0))
      step.reuses = copied;
  }
}

/// The shared buffers, and which of them are free.
class SharedBuffers {
 public:
  /// The smallest free buffer that fits; or else the largest, grown; or else a new one.
  int take(const Buffer& wanted) {
    auto& free = free_[{wanted.device, wanted.written}];
    if (!wanted.is_temporary || free.empty()) {
      buffers.push_back(wanted);
      return static_cast<int>(buffers.size()) - 1;
    }
    auto found = free.lower_bound(wanted.bytes);
    if (found == free.end()) --found;
    const int id = free.extract(found).mapped();
    buffers[id].bytes = std::max(buffers[id].bytes, wanted.bytes);
    return id;
  }

  void release(int id) {
    const Buffer& buffer = buffers[id];
    if (buffer.is_temporary) free_[{buffer.device, buffer.written}].emplace(buffer.bytes, id);
  }

  std::vector<Buffer> buffers;

 private:
  std::map<std::pair<int, Phase>, std::multimap<std::size_t, int>> free_;
};

}  // namespace

void share_buffers(Schedule& schedule) {
  std::vector<std::size_t> last_read = find_lifetimes(schedule);
  find_reuses(schedule, last_read);
  find_pooled_buffers(schedule);
  SharedBuffers plan;
  std::vector<int> shared(schedule.buffers.size(), -1);
  const auto renumber = [&](int& buffer) {
    if (shared[buffer] < 0) shared[buffer] = plan.take(schedule.buffers[buffer]);
    buffer = shared[buffer];
  };
  std::vector<int> unread;
  for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
    Schedule::Step& step = schedule.steps[i];
    // The kernels of a bundle may run at once, so their inputs are free only after the last.
    if (step.kernel < 0 || schedule.kernels[step.kernel].link != Link::Beside) {
      for (const int buffer : unread) plan.release(buffer);
      unread.clear();
    }
    renumber(step.output);
    const auto read = [&](int& input) {
      // A step may name one buffer twice, and must release it once.
      const bool is_last = last_read[input] == i;
      if (is_last) last_read[input] = schedule.steps.size();
      renumber(input);
      if (is_last) unread.push_back(input);
    };
    std::ranges::for_each(step.inputs, read);
    if (step.flag >= 0) read(step.flag);
    step.waits.clear();
  }
  std::ranges::for_each(schedule.results, renumber);
  std::ranges::for_each(schedule.kept, renumber);
  schedule.buffers = std::move(plan.buffers);
}

}  // namespace tsrun
