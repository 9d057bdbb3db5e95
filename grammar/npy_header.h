#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tsrun {

/// The Python dictionary at the start of a .npy file. A key that it lacks is left unset.
struct NpyHeader {
  std::optional<std::string> descr;  ///< Such as "<f4".
  bool is_structured = false;        ///< `descr` is a list of fields; nothing after it is read.
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::int64_t>> shape;
};

/// Nothing if `text` is not such a dictionary.
std::optional<NpyHeader> parse_npy_header(std::string_view text);

}  // namespace tsrun
