#include <bit>
#include <cmath>

#include "backends/cpu/launches.h"
#include "backends/cpu/tasks.h"
#include "core/memory.h"

namespace tsrun::cpu {
namespace {

/// An unsigned number that orders as `x` does, so that one sort serves every dtype.
template <class T>
std::uint64_t key_of(T x) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(x)) return ~std::uint64_t{0};
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(x) + 0.0);  // -0 becomes 0.
    return (bits & sign) != 0 ? ~bits : bits | sign;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(x)) ^ sign;
  } else {
    return x;
  }
}

class SortLaunch : public Launch {
 public:
  SortLaunch(const SortKernel& kernel, ThreadPool& pool) : kernel_(kernel), pool_(pool) {
    check_room_for(kernel.length * sizeof(Entry));
  }

  void run(std::span<std::byte* const> inputs, std::byte* output) override {
    const double cost = 200 * static_cast<double>(kernel_.rows * kernel_.length);
    share_out(pool_, kernel_.rows, cost, [&](std::int64_t begin, std::int64_t end) {
      std::vector<Entry> entries(kernel_.length);
      for (std::int64_t row = begin; row < end; ++row) {
        read_keys(entries, inputs[0] + row * kernel_.length * size_of(kernel_.dtype));
        sort(entries);
        std::int64_t* positions = reinterpret_cast<std::int64_t*>(output) + row * kernel_.count;
        for (std::int64_t i = 0; i < kernel_.count; ++i) positions[i] = entries[i].second;
      }
    });
  }

 private:
  /// A key and its position, which decides ties.
  using Entry = std::pair<std::uint64_t, std::int64_t>;

  void read_keys(std::vector<Entry>& entries, const std::byte* row) const {
    const std::uint64_t flip = kernel_.descending ? ~std::uint64_t{0} : 0;
    with_element_type(kernel_.dtype, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) {
        for (std::int64_t i = 0; i < kernel_.length; ++i)
          entries[i] = {key_of(reinterpret_cast<const T*>(row)[i]) ^ flip, i};
      }
    });
  }

  void sort(std::vector<Entry>& entries) const {
    const auto end = entries.begin() + kernel_.count;
    // A heap of the best so far turns most elements away with one comparison.
    if (kernel_.count * 16 <= kernel_.length)
      return std::partial_sort(entries.begin(), end, entries.end());
    std::nth_element(entries.begin(), end, entries.end());
    std::sort(entries.begin(), end);
  }

  SortKernel kernel_;
  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const SortKernel& kernel, ThreadPool& pool) {
  return std::make_unique<SortLaunch>(kernel, pool);
}

}  // namespace tsrun::cpu
