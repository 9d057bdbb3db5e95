#pragma once

#include <array>

#include "backends/cpu/bound_kernel.h"
#include "backends/cpu/scaled_sum.h"
#include "kernels/cpu/float_loops.h"
#include "kernels/cpu/loops.h"

namespace tsrun::cpu {

/// A Region as a list of SIMD loops, each of which runs over one tile and leaves its result in a
/// cache-sized register. That fuses any formula without a compiler at run time.
class TileProgram {
 public:
  /// For tiles of at most `points`. If the region reduces rows, they must hold whole ones.
  TileProgram(const Region& region, std::int64_t points);

  /// Per point, in additions.
  double cost() const { return cost_; }
  /// Whether it is one chain over its loads. Where those can be read in place, as the rows and
  /// columns of a tile, it needs no register.
  bool is_one_chain() const;
  /// Whether it is a softmax of values that can be read in place.
  bool is_one_softmax() const;

 private:
  friend class TileRunner;

  /// How many different values a term has in a tile. A row runs along the last axis.
  enum class Spread : std::uint8_t { One, OnePerRow, All };
  enum class Action : std::uint8_t {
    None,
    Literal,
    Load,
    Position,
    Map,
    Chain,
    ReduceRows,
    Softmax
  };

  struct ChainLink {
    Scalar function;
    bool is_swapped;
    int operand;  ///< A step, or -1 for the value so far.
    DType through = DType::Float32;
  };

  /// There is one for each term. It has no action if a later one does its work.
  struct Step {
    Action action;
    Spread spread;
    DType dtype;
    std::size_t element_bytes;
    std::size_t register_offset = 0;
    std::vector<int> arguments;  ///< For a chain, only where it starts.
    std::vector<ChainLink> links;
    MapLoop loop = nullptr;
    const ReduceLoops* reduce_loops = nullptr;
    std::optional<ScaledSum> scaled_sum;
    bool needs_all_points = false;  ///< A loop reads it as an array, even if it is one value.
    bool is_streamed =
        false;        ///< Its memory is too large for a core's cache, and worth fetching ahead.
    int operand = 0;  ///< For a load: the input, or -1 for the core.
    int layout = 0;
    std::uint64_t bits = 0;
    OriginId origin = 0;
  };

  Step step_for(const Region& region, const Term& term) const;
  void join_softmaxes(const Region& region);
  void find_scaled_sums(const Region& region, const std::vector<int>& uses);
  void join_chains(const Region& region, const std::vector<int>& uses);

  void assign_registers();
  void mark_streams(const Region& region);
  static std::vector<int> needs_of(const Step& step);

  Space space_;
  std::int64_t points_;
  std::vector<Step> steps_;
  std::vector<int> uniform_;  ///< Steps with one value everywhere, which a runner does once.
  std::vector<int> varying_;
  std::size_t register_bytes_ = 0;
  std::size_t spare_offset_ = 0;  ///< Of room for the states of a reduction.
  std::size_t longest_chain_ = 0;
  double cost_ = 0;
};

inline constexpr std::size_t cache_line = 64;

inline std::size_t round_to_lines(std::size_t bytes) {
  return (bytes + cache_line - 1) / cache_line * cache_line;
}

}  // namespace tsrun::cpu
