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

/// The shared buffers, and which of them are free.
class Pool {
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
  Pool pool;
  std::vector<int> shared(schedule.buffers.size(), -1);
  const auto renumber = [&](int& buffer) {
    if (shared[buffer] < 0) shared[buffer] = pool.take(schedule.buffers[buffer]);
    buffer = shared[buffer];
  };
  for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
    Schedule::Step& step = schedule.steps[i];
    renumber(step.output);  // Before the inputs are released: no kernel works in place.
    const auto read = [&](int& input) {
      // A step may name one buffer twice, and must release it once.
      const bool is_last = last_read[input] == i;
      if (is_last) last_read[input] = schedule.steps.size();
      renumber(input);
      if (is_last) pool.release(input);
    };
    std::ranges::for_each(step.inputs, read);
    if (step.flag >= 0) read(step.flag);
  }
  std::ranges::for_each(schedule.results, renumber);
  std::ranges::for_each(schedule.kept, renumber);
  schedule.buffers = std::move(pool.buffers);
}

}  // namespace tsrun
