#pragma once

#include <set>

#include "frontend/environment.h"
#include "io/checkpoints/checkpoint.h"
#include "runtime/plan.h"

namespace tsrun {

/// Moves values that outlive a plan from device to device.
class Carrier {
 public:
  Carrier(DeviceCatalog& devices, Profiler* profiler) : devices_(devices), profiler_(profiler) {}

  /// Gives `stored` on `device`, moving it there if it is elsewhere.
  const DeviceMemory& bring_to(int device, Stored& stored, const TensorType& type,
                               const std::string& name) const;

 private:
  DeviceCatalog& devices_;
  Profiler* profiler_;
};

/// The variables of a session. Each gets its first value when something needs it, and then stays on
/// the device that used it last.
class VariableStore {
 public:
  /// The initial value of one of the graph's variables. It is computed only if no checkpoint has
  /// one.
  struct Initial {
    TensorType type;
    std::function<Tensor()> compute;
  };
  using Initialiser = std::function<std::optional<Initial>(int variable)>;

  VariableStore(const Graph& graph, Carrier carrier) : graph_(graph), carrier_(carrier) {}

  /// Variables that have no value yet will take theirs from here. It may lack those in `fresh`.
  void restore(Checkpoint checkpoint, std::set<std::string> fresh);
  /// Whether it still has the value from the checkpoint.
  bool is_restored(std::size_t key) const { return entries_[key].is_restored; }
  /// Whether the program only gives first values to variables that start unset: it reads no feed
  /// and no variable, and assigns all that the checkpoint holds. That must not undo the restoring.
  bool is_initialiser(const Program& program) const;

  // See Environment.
  Environment::Held declared(int variable, const Initialiser& initialiser);
  Environment::Held own(const std::string& name, const TensorType& type, double fill);

  /// It has a capacity if nothing else has that memory, so that a run may write to it.
  Block memory_on(int device, std::size_t key);
  /// Gives whether its type has changed. `is_alone` says that nothing else has that memory.
  bool assign(std::size_t key, const TensorType& type, Stored value, bool is_alone);
  /// Notes that something else now has its memory.
  void share(std::size_t key) { entries_[key].is_alone = false; }

  /// All that have a value, the graph's own first, with the restored slots that no run has needed.
  std::vector<NamedTensor> values(const Initialiser& initialiser);

 private:
  struct Entry {
    std::string name;
    std::optional<TensorType> type;
    Stored value;
    /// From before it left the host, until it is assigned: the device may yet fail.
    DeviceMemory host_copy;
    bool is_restored = false;
    bool is_alone = false;
  };

  std::optional<Environment::Held> find(const std::string& name) const;
  Environment::Held add(const std::string& name, const std::optional<Tensor>& value);
  std::optional<Tensor> restored(const std::string& name, const std::optional<Shape>& shape,
                                 std::optional<DType> dtype) const;
  bool is_unused(int variable, const Initialiser& initialiser) const;
  Tensor on_host(const Entry& entry) const;

  const Graph& graph_;
  Carrier carrier_;
  std::optional<Checkpoint> checkpoint_;
  std::set<std::string> fresh_;
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> keys_;
};

}  // namespace tsrun
