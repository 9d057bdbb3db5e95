#include "core/device_spec.h"

#include <charconv>

#include "core/error.h"

namespace tsrun {
namespace {

using Kind = DeviceSpec::Kind;

/// Removes the last field, and gives it, if it is a number.
std::size_t take_index(std::vector<std::string>& fields) {
  const std::string& last = fields.back();
  std::size_t index = 0;
  const auto [end, status] = std::from_chars(last.data(), last.data() + last.size(), index);
  const bool is_number = status == std::errc() && end == last.data() + last.size();
  if (fields.size() == 1 || !(is_number || last == "*")) return 0;
  fields.pop_back();
  return index;
}

std::optional<DeviceSpec> parse_part(std::vector<std::string> fields) {
  const std::size_t index = take_index(fields);
  const bool is_tensorflow = fields.size() == 2 && fields[0] == "device";
  if (is_tensorflow || (fields.size() > 1 && fields[0] == "ts")) fields.erase(fields.begin());
  const std::string& type = fields[0];
  if (type == "opencl" && fields.size() <= 2) {
    return DeviceSpec{Kind::OpenCl, index, fields.size() == 2 ? fields[1] : ""};
  }
  if (type == "ruby" && (fields.size() == 1 || fields[1] == "cpu"))
    return DeviceSpec{Kind::Cpu, index};
  if (fields.size() > 1) return std::nullopt;
  if (type == "cpu") return DeviceSpec{Kind::Cpu, index};
  if (type == "gpu") return DeviceSpec{Kind::Gpu, index};
  if (type == "auto") return DeviceSpec{};
  return is_tensorflow ? std::optional(DeviceSpec{Kind::Foreign}) : std::nullopt;
}

}  // namespace

DeviceSpec parse_device_spec(std::string_view text, const Span& where) {
  // As in /job:localhost/device:GPU:0, the first part that names a device decides.
  const std::string lower = lower_case(text);
  for (const std::string& part : split(lower, '/')) {
    std::optional<DeviceSpec> spec = parse_part(split(part, ':'));
    if (!spec) continue;
    const bool is_own_spelling = lower.starts_with("gpu:") || lower.starts_with("opencl:");
    spec->is_exact = is_own_spelling && lower.ends_with(cat(":", spec->index));
    return *spec;
  }
  throw Error("'", text, "' is no device name")
      .at(where)
      .hint(lower.starts_with("cuda") ? "did you mean 'gpu'?"
                                      : suggestion(lower, {"auto", "cpu", "gpu", "opencl"}))
      .hint(
          "write auto, cpu, gpu[:N], opencl[:N] or opencl:PLATFORM:N; `tsrun devices` lists them");
}

}  // namespace tsrun
