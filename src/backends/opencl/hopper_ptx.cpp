#include "backends/opencl/hopper_ptx.h"

namespace tsrun::opencl {
namespace {

constexpr std::size_t none = std::string::npos;

/// A limit on registers belongs in front of a kernel's body, where OpenCL C can put nothing.
void move_limits_to_heads(std::string& text) {
  constexpr std::string_view head = ".reqntid";
  for (std::size_t at = 0; (at = text.find(head, at)) != none; at += head.size()) {
    const std::size_t limit = text.find("//.minnctapersm", at);
    if (limit == none) return;
    if (limit > text.find(".entry", at)) continue;
    text.insert(text.find('\n', at) + 1,
                text.substr(limit + 2, text.find('\n', limit) - limit - 1));
  }
}

}  // namespace

std::optional<std::string> uncover_hopper_ptx(std::string binary) {
  constexpr std::string_view target = ".target sm_90";
  constexpr std::string_view cover = "//sm_90a ";
  const std::size_t start = binary.find(target);
  if (start == none || binary.find(cover) == none) return std::nullopt;
  if (binary[start + target.size()] != 'a') binary.insert(start + target.size(), "a");
  for (std::size_t at = 0; (at = binary.find(cover, at)) != none;)
    binary.replace(at, cover.size(), cover.size(), ' ');
  move_limits_to_heads(binary);
  return binary;
}

}  // namespace tsrun::opencl
