#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace tsrun {

/// The most that allocate_bytes() may have handed out at one time.
struct MemoryBudget {
  std::size_t bytes = 0;
  std::string source;  ///< "this machine has", say.
  bool is_chosen = false;

  /// "the limit is 2 GiB, which this machine has"
  std::string text() const;
};

/// While it lives, it replaces the budget that the machine or the container allows.
class MemoryLimit {
 public:
  explicit MemoryLimit(std::optional<std::size_t> bytes);
  ~MemoryLimit();
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;

 private:
  std::optional<std::size_t> outer_;
};

/// May read the system's files.
MemoryBudget memory_budget();

/// Whether the budget covers that much in all. It reads nothing for a small amount.
bool is_within_budget(std::size_t bytes);

}  // namespace tsrun
