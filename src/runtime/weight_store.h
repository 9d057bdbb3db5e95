#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <unordered_map>

#include "backends/device.h"

namespace tsrun {

/// A value that is the same in every run, with the forms of it that plans have needed. It lasts as
/// long as a plan that has it.
class Weight final : public Packable {
 public:
  Weight(Primitive primitive, std::vector<std::shared_ptr<Weight>> inputs)
      : primitive_(std::move(primitive)), inputs_(std::move(inputs)) {}

  /// Null until a plan has put it on that device. A constant is on the host without that.
  DeviceMemory& memory_on(int device) { return memory_[device]; }

  const std::byte* packed(const Ints& form, const Pack& pack) override;
  void lend(const Use& use) const override;
  std::int64_t serial_number() const override { return serial_number_; }

 private:
  friend class WeightStore;

  static inline std::atomic<std::int64_t> made = 0;

  std::int64_t serial_number_ = made++;
  Primitive primitive_;
  std::vector<std::shared_ptr<Weight>> inputs_;
  std::map<int, DeviceMemory> memory_;
  std::map<Ints, std::shared_ptr<std::byte>> packed_;
};

/// Has each constant once for each device and layout, whichever plans use it. Two values are the
/// same weight if they are made alike from the same constants.
class WeightStore {
 public:
  /// What it has found of one program's values.
  using Found = std::unordered_map<ValueId, std::shared_ptr<Weight>>;

  /// For a value that is the same in every run.
  std::shared_ptr<Weight> find(const Program& program, ValueId value, Found& found) {
    return find(program, value, found, 0);
  }

  /// How many copies of weights it holds, packed or on a device.
  std::size_t copies() const;

 private:
  std::shared_ptr<Weight> find(const Program& program, ValueId value, Found& found, int depth);
  std::shared_ptr<Weight> add(std::size_t hash, std::shared_ptr<Weight> weight);

  std::unordered_multimap<std::size_t, std::weak_ptr<Weight>> by_hash_;
  std::size_t next_sweep_ = 0;
};

}  // namespace tsrun
