#pragma once

#include <string>
#include <string_view>

#include "core/source.h"

namespace tsrun {

/// What a device name asks for, whether or not this machine has it.
struct DeviceSpec {
  enum class Kind : std::uint8_t { Auto, Cpu, Gpu, OpenCl, Foreign };

  Kind kind = Kind::Auto;
  std::size_t index = 0;
  std::string platform;  ///< For OpenCL: part of the platform's name, in lower case. May be empty.
  /// It is numbered as `tsrun devices` numbers it, so it means the same device to every rank.
  bool is_exact = false;
};

/// Reads `auto`, `cpu`, `gpu:1`, `opencl:nvidia:0`, `/device:GPU:0`, `/ts:ruby:cpu` and the like.
/// `/device:TPU:0` is Foreign: a good name for a kind of device that tsrun never has.
DeviceSpec parse_device_spec(std::string_view text, const Span& where = {});

}  // namespace tsrun
