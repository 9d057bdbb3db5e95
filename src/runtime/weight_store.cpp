#include "runtime/weight_store.h"

#include <algorithm>

#include "schedule/schedule.h"

namespace tsrun {

const std::byte* Weight::packed(const Ints& form, const Pack& pack) {
  std::shared_ptr<std::byte>& memory = packed_[form];
  if (!memory) lend([&](const std::byte* elements) { memory = pack(elements); });
  return memory.get();
}

void Weight::lend(const Use& use) const {
  const auto* constant = std::get_if<prim::Constant>(&primitive_);
  if (constant == nullptr) return use(memory_.at(host_device).get());
  constant->value.lend([&](const DeviceMemory& elements) { use(elements.get()); });
}

std::shared_ptr<Weight> WeightStore::find(const Program& program, ValueId value, Found& found,
                                          int depth) {
  // The end of a long computation is not looked for elsewhere: it gets a primitive that equals
  // none.
  constexpr int deepest = 32;
  if (const auto known = found.find(value); known != found.end()) return known->second;
  const Instruction& instruction = program[value];
  if (depth == deepest && !instruction.inputs.empty())
    return found[value] =
               std::make_shared<Weight>(prim::Mark{}, std::vector<std::shared_ptr<Weight>>());
  std::size_t hash = hash_of(instruction);
  std::vector<std::shared_ptr<Weight>> inputs;
  for (const ValueId input : instruction.inputs) {
    inputs.push_back(find(program, input, found, depth + 1));
    hash = hash * 31 + std::hash<Weight*>()(inputs.back().get());
  }
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    const std::shared_ptr<Weight> other = entry->second.lock();
    if (other && other->inputs_ == inputs && other->primitive_ == instruction.primitive)
      return found[value] = other;
  }
  return found[value] =
             add(hash, std::make_shared<Weight>(instruction.primitive, std::move(inputs)));
}

std::shared_ptr<Weight> WeightStore::add(std::size_t hash, std::shared_ptr<Weight> weight) {
  if (by_hash_.size() >= next_sweep_) {
    std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * by_hash_.size() + 64;
  }
  by_hash_.emplace(hash, weight);
  return weight;
}

std::size_t WeightStore::copies() const {
  std::size_t count = 0;
  for (const auto& entry : by_hash_) {
    const std::shared_ptr<Weight> weight = entry.second.lock();
    if (!weight) continue;
    count += weight->packed_.size() + std::ranges::count_if(weight->memory_, [](const auto& copy) {
               return copy.second != nullptr;
             });
  }
  return count;
}

}  // namespace tsrun
