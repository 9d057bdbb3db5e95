#include "runtime/variables.h"

#include "runtime/restoring.h"

namespace tsrun {
namespace {

Tensor filled(const TensorType& type, double fill) {
  const Tensor element = convert(Tensor::scalar(fill), type.dtype);
  Tensor tensor(type);
  for (std::size_t offset = 0, end = tensor.bytes(), size = element.bytes(); offset < end;
       offset += size) {
    std::copy_n(element.data(), size, tensor.data() + offset);
  }
  return tensor;
}

}  // namespace

const DeviceMemory& Carrier::bring_to(int device, Stored& stored, const TensorType& type,
                                      const std::string& name) const {
  if (stored.device == device) return stored.memory;
  if (device != host_device) bring_to(host_device, stored, type, name);
  const Profiler::Scope transferring(profiler_, Stage::Transfer);
  const Stopwatch watch;
  Device& from = devices_[stored.device];
  Device& to = devices_[device];
  DeviceMemory copy = to.allocate(type.bytes());
  if (device == host_device) {
    from.download(stored.memory.get(), {copy.get(), type.bytes()});
  } else {
    to.upload({stored.memory.get(), type.bytes()}, copy.get());
  }
  if (profiler_ != nullptr) {
    profiler_->record(profiler_->transfer_entry(name, type, from.spec(), to.spec()),
                      watch.interval());
  }
  stored = {device, std::move(copy)};
  return stored.memory;
}

void VariableStore::restore(Checkpoint checkpoint, std::set<std::string> fresh) {
  checkpoint_ = std::move(checkpoint);
  fresh_ = std::move(fresh);
}

bool VariableStore::is_initialiser(const Program& program) const {
  const auto restored_among_kept =
      std::ranges::count_if(program.kept, [&](const Kept& kept) { return is_restored(kept.key); });
  if (restored_among_kept == 0) return false;
  std::int64_t held = 0;
  for (const Variable& variable : graph_.variables) {
    if (!checkpoint_->entries.contains(variable.name)) continue;
    if (!variable.starts_unset) return false;
    ++held;
  }
  const std::vector<int> uses = count_uses(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    const auto* input = program[id].as<prim::Input>();
    if (uses[id] > 0 && input != nullptr && input->source != prim::Input::Source::Step)
      return false;
  }
  return restored_among_kept == held;
}

std::optional<Environment::Held> VariableStore::find(const std::string& name) const {
  const auto found = keys_.find(name);
  if (found == keys_.end()) return std::nullopt;
  return Environment::Held{found->second, entries_[found->second].type};
}

Environment::Held VariableStore::add(const std::string& name, const std::optional<Tensor>& value) {
  keys_[name] = entries_.size();
  entries_.push_back(value ? Entry{name, value->type(), {host_device, value->storage()}}
                           : Entry{name});
  return *find(name);
}

std::optional<Tensor> VariableStore::restored(const std::string& name,
                                              const std::optional<Shape>& shape,
                                              std::optional<DType> dtype) const {
  if (!checkpoint_ || !checkpoint_->entries.contains(name)) return std::nullopt;
  const Checkpoint::Entry& entry = checkpoint_->entries.at(name);
  if (entry.fault) std::rethrow_exception(entry.fault);
  if (shape && entry.shape != *shape) {
    throw Error("the variable '", name, "' has the shape ", *shape, " in the model, but ",
                entry.shape, " in ", checkpoint_->path);
  }
  try {
    // A copy, since the file may be mapped, and may soon be written anew.
    return entry.load(dtype.value_or(entry.dtype.value_or(DType::Float32))).clone();
  } catch (Error& error) {
    error.within(cat("the variable '", name, "' cannot be restored from ", checkpoint_->path));
    throw;
  }
}

Environment::Held VariableStore::declared(int variable, const Initialiser& initialiser) {
  const Variable& wanted = graph_.variables[variable];
  if (const auto known = find(wanted.name)) return *known;
  if (wanted.starts_unset && !checkpoint_) return add(wanted.name, std::nullopt);

  const std::optional<Initial> initial = initialiser(variable);
  const std::optional<Tensor> value =
      initial ? restored(wanted.name, initial->type.shape, initial->type.dtype)
              : restored(wanted.name, std::nullopt, wanted.dtype);
  if (value || wanted.starts_unset) {
    const Environment::Held held = add(wanted.name, value);
    entries_[held.key].is_restored = value.has_value();
    return held;
  }
  if (!checkpoint_ && !initial)
    throw Error("the variable '", wanted.name, "' has no value, since its call never uses it");
  if (!checkpoint_ || (initial && fresh_.contains(wanted.name)))
    return add(wanted.name, initial->compute());
  std::vector<std::string> names;
  for (const auto& entry : checkpoint_->entries) names.push_back(entry.first);
  throw Error("the variable '", wanted.name, "' is not in ", checkpoint_->path)
      .hint(suggestion(wanted.name, names, "that holds"));
}

Environment::Held VariableStore::own(const std::string& name, const TensorType& type, double fill) {
  if (const auto known = find(name)) {
    if (known->type != type) throw Error("the variable '", name, "' is not ", type, " any more");
    return *known;
  }
  const std::optional<Tensor> value = restored(name, type.shape, type.dtype);
  return add(name, value ? *value : filled(type, fill));
}

Block VariableStore::memory_on(int device, std::size_t key) {
  Entry& entry = entries_[key];
  if (entry.value.device == device)
    return {entry.value.memory, entry.is_alone ? entry.type->bytes() : 0};
  entry.is_alone = false;
  if (entry.value.device == host_device) entry.host_copy = entry.value.memory;
  if (entry.host_copy) entry.value = {host_device, entry.host_copy};
  return {carrier_.bring_to(device, entry.value, *entry.type, entry.name)};
}

bool VariableStore::assign(std::size_t key, const TensorType& type, Stored value, bool is_alone) {
  Entry& entry = entries_[key];
  const bool changes = entry.type != type;
  if (changes) entry.type = type;
  entry.value = std::move(value);
  entry.host_copy.reset();
  entry.is_restored = false;
  entry.is_alone = is_alone && type.dtype != DType::String;
  // Strings point into the run's feeds and constants.
  if (type.dtype == DType::String) entry.value = {host_device, on_host(entry).clone().storage()};
  return changes;
}

Tensor VariableStore::on_host(const Entry& entry) const {
  Stored copy = entry.value;
  return {*entry.type, carrier_.bring_to(host_device, copy, *entry.type, entry.name)};
}

/// As the bias of a layer is that is called without one.
bool VariableStore::is_unused(int variable, const Initialiser& initialiser) const {
  const Variable& wanted = graph_.variables[variable];
  return graph_.is_implied(wanted.node) && !wanted.starts_unset && !find(wanted.name) &&
         !(checkpoint_ && checkpoint_->entries.contains(wanted.name)) && !initialiser(variable);
}

std::vector<NamedTensor> VariableStore::values(const Initialiser& initialiser) {
  for (Entry& entry : entries_) entry.is_alone = false;
  std::vector<NamedTensor> all;
  std::map<std::string, std::size_t> others = keys_;
  for (int variable = 0; variable < std::ssize(graph_.variables); ++variable) {
    if (is_unused(variable, initialiser)) continue;
    const auto [key, type] = declared(variable, initialiser);
    if (type) all.push_back({entries_[key].name, on_host(entries_[key])});
    others.erase(entries_[key].name);
  }
  std::map<std::string, Tensor> slots;
  for (const auto& [name, key] : others) slots[name] = on_host(entries_[key]);
  if (checkpoint_) {
    for (const auto& [name, entry] : checkpoint_->entries) {
      if (entry.dtype && !keys_.contains(name) && is_slot(name, graph_))
        slots[name] = entry.load(*entry.dtype);
    }
  }
  for (auto& [name, tensor] : slots) all.push_back({name, std::move(tensor)});
  return all;
}

}  // namespace tsrun
