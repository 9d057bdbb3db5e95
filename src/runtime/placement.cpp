#include "runtime/placement.h"

#include <map>

#include "core/error.h"
#include "runtime/auto_device.h"
#include "runtime/job_forecast.h"
#include "schedule/schedule.h"

namespace tsrun {
namespace {

Error absent_device(const std::string& spec, DeviceCatalog& devices) {
  std::vector<std::string> present;
  present.reserve(devices.size());
  for (int number = 0; number < devices.size(); ++number) present.push_back(devices[number].spec());
  return Error("there is no device '", spec, "' on this machine")
      .hint("its devices are ", join(present))
      .hint(present.size() == 1 ? "no OpenCL driver was found" : "");
}

class Placer {
 public:
  Placer(const Program& program, DeviceCatalog& devices, const PlacementOptions& options)
      : program_(program),
        devices_(devices),
        options_(options),
        placement_(Placement::on_host(program)) {
    placement_.is_all_on_host = false;
    placement_.is_strict = options.strict;
  }

  Placement run() {
    for (std::size_t origin = 0; origin < program_.origins.size(); ++origin) {
      const DeviceRequest& request = program_.origins[origin].device;
      const auto [entry, is_new] = resolved_.try_emplace(request.spec);
      if (is_new) entry->second = resolve(request);
      std::tie(placement_.device_of[origin], placement_.reason[origin]) = entry->second;
    }
    move_refused_nodes(false);
    if (!fits_once_fused()) move_refused_nodes(true);
    return std::move(placement_);
  }

 private:
  using Choice = std::pair<int, std::string>;

  int automatic() {
    if (!automatic_) {
      const char* why =
          options_.settled == host_device ? "the GPU has failed" : "that GPU is already in use";
      const AutomaticChoice choice =
          options_.settled ? AutomaticChoice{*options_.settled, why}
                           : choose_device(program_, devices_, options_.expected_runs);
      automatic_ = placement_.automatic_device = choice.device;
      placement_.automatic_choice = choice.reason;
    }
    return *automatic_;
  }

  int default_device() {
    const std::optional<int> named = require_device(options_.device, devices_);
    return named ? *named : automatic();
  }

  Choice resolve(const DeviceRequest& request) {
    if (request.spec.empty()) return {default_device(), ""};
    const DeviceSpec spec = parse_device_spec(request.spec, request.span);
    if (spec.kind == DeviceSpec::Kind::Auto) return {automatic(), ""};
    if (const auto found = devices_.find(spec)) return {*found, ""};
    if (options_.strict) {
      throw absent_device(request.spec, devices_)
          .at(request.span)
          .hint("without --strict-placement the node would move");
    }
    placement_.absent.push_back(request);
    return {default_device(), cat("asked for ", request.spec, ", which this machine lacks")};
  }

  std::optional<std::string> refusal(ValueId value, int device, bool counts_sizes) const {
    const auto refusal_of = [&](ValueId id) {
      return devices_[device].refusal(counts_sizes ? program_.usual_type(id)
                                                   : TensorType{program_[id].type.dtype, {}});
    };
    auto reason = refusal_of(value);
    for (const ValueId input : program_[value].inputs) {
      if (!reason) reason = refusal_of(input);
    }
    return reason ? reason : devices_[device].scratch_refusal(program_, value);
  }

  /// A value that is too large for its device may never be stored.
  bool fits_once_fused() const {
    std::optional<TensorType> largest;
    for (ValueId value = 0; value < program_.size(); ++value) {
      const int device = placement_.device_of[program_[value].origin];
      if (device == host_device || !refusal(value, device, true)) continue;
      if (!largest)
        largest = {DType::UInt8,
                   {static_cast<std::int64_t>(
                       largest_stored_bytes(program_, options_.fusion, placement_.device_of))}};
      if (devices_[device].refusal(*largest)) return false;
    }
    return true;
  }

  /// A node moves as a whole, so that its parts can still be fused.
  void move_refused_nodes(bool counts_sizes) {
    const std::vector<int> uses = count_uses(program_);
    std::map<std::string, std::string> moved;
    for (ValueId value = 0; value < program_.size(); ++value) {
      const int device = placement_.device_of[program_[value].origin];
      const bool runs_anywhere = program_[value].as<prim::Host>() != nullptr ||
                                 program_[value].as<prim::Group>() != nullptr ||
                                 program_[value].as<prim::Bind>() != nullptr;
      if (uses[value] == 0 || device == host_device || runs_anywhere) continue;
      const auto reason = refusal(value, device, counts_sizes);
      if (!reason) continue;
      const Origin& origin = program_.origin_of(value);
      const bool was_asked_for = !origin.device.spec.empty() || device != automatic_;
      if (options_.strict && was_asked_for && !program_[program_.storage_of(value)].is_given()) {
        throw Error("node '", origin.node, "' cannot run on ", devices_[device].spec(), ": ",
                    *reason)
            .at(origin.span)
            .hint("without --strict-placement it would move to the CPU");
      }
      moved.emplace(origin.node, cat("cannot run on ", devices_[device].spec(), ": ", *reason));
    }
    for (std::size_t origin = 0; origin < program_.origins.size() && !moved.empty(); ++origin) {
      const auto found = moved.find(program_.origins[origin].node);
      if (found == moved.end()) continue;
      placement_.device_of[origin] = host_device;
      placement_.reason[origin] = found->second;
    }
  }

  const Program& program_;
  DeviceCatalog& devices_;
  const PlacementOptions& options_;
  Placement placement_;
  std::map<std::string, Choice> resolved_;
  std::optional<int> automatic_;
};

}  // namespace

Placement Placement::on_host(const Program& program) {
  return {.device_of = std::vector(program.origins.size(), host_device),
          .reason = std::vector<std::string>(program.origins.size()),
          .is_all_on_host = true};
}

std::optional<int> require_device(const std::string& spec, DeviceCatalog& devices) {
  const DeviceSpec parsed = parse_device_spec(spec);
  if (parsed.kind == DeviceSpec::Kind::Auto) return std::nullopt;
  if (const auto found = devices.find(parsed)) return found;
  throw absent_device(spec, devices);
}

Placement place(const Program& program, DeviceCatalog& devices, const PlacementOptions& options) {
  return Placer(program, devices, options).run();
}

Placement place_body(const Program& body, const Placement& outer, const std::string& device,
                     DeviceCatalog& devices, const FusionOptions& fusion) {
  if (outer.is_all_on_host) return Placement::on_host(body);
  Placement placement =
      place(body, devices, {.device = device, .strict = outer.is_strict, .fusion = fusion});
  // The last origin is the loop's own. Its values stay where the outer plan put them.
  placement.device_of.back() = *require_device(device, devices);
  return placement;
}

}  // namespace tsrun
