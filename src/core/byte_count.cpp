#include "core/byte_count.h"

#include <charconv>
#include <cmath>

#include "core/error.h"

namespace tsrun {

std::size_t read_byte_count(std::string_view text) {
  double count = -1;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  std::string unit = lower_case({end, text.end()});
  std::erase(unit, ' ');
  const std::size_t prefix =
      unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
  if (prefix != std::string::npos) {
    unit.erase(0, unit.starts_with(cat(unit[0], "ib")) ? 3 : 1);
    count *= std::pow(unit == "b" ? 1000.0 : 1024.0, static_cast<double>(prefix + 1));
  }
  if (!(count >= 0 && count < 0x1p63) || (!unit.empty() && unit != "b"))
    throw Error("'", text, "' is no size").hint("write one as 4096, 64KiB or 1.5GB");
  return static_cast<std::size_t>(count);
}

}  // namespace tsrun
