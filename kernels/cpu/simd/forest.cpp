#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/vector.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): this folder calls no library

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr int block = forest_block_rows;
constexpr int team = 4;
using NodeLink = std::int32_t;

/// How many of 2^steps - 1 sorted thresholds lie below each number.
template <class T>
void count_below(std::int32_t* __restrict counts, const T* __restrict numbers,
                 const T* __restrict thresholds, int steps) {
  // The first steps are one pass over a few thresholds, which needs no gather.
  const int later = steps > 4 ? steps - 4 : 0;
  for (int row = 0; row < block; ++row) counts[row] = 0;
  for (int i = 1; i < 1 << (steps - later); ++i) {
    const T threshold = thresholds[(i << later) - 1];
    for (int row = 0; row < block; ++row) counts[row] += threshold < numbers[row] ? 1 << later : 0;
  }
  for (int step = (1 << later) / 2; step > 0; step /= 2) {
    for (int row = 0; row < block; ++row)
      counts[row] += thresholds[counts[row] + step - 1] < numbers[row] ? step : 0;
  }
}

template <class T>
void fill_bytes(std::int8_t* __restrict bytes, ByteColumn column,
                const std::int32_t* __restrict counts, const T* __restrict numbers) {
  const int missing = column.missing_is_low ? 0 : thresholds_in_byte;
  for (int row = 0; row < block; ++row) {
    int bin = counts[row] - column.first_threshold;
    bin = bin < 0 ? 0 : bin;
    bin = bin > thresholds_in_byte ? thresholds_in_byte : bin;
    bytes[row] = static_cast<std::int8_t>((__builtin_isnan(numbers[row]) ? missing : bin) - 128);
  }
}

template <class T>
void bin_features(const ForestTask<T>& task) {
  const T* thresholds = task.tops->thresholds;
  alignas(64) T numbers[block] = {};
  alignas(64) std::int32_t counts[block];
  for (std::int64_t i = 0, column = 0; i < task.tops->feature_count; ++i) {
    const auto [feature, steps, columns] = task.tops->features[i];
    for (std::int64_t row = 0; row < task.rows; ++row)
      numbers[row] = task.features[row * task.columns + feature];
    count_below(counts, numbers, thresholds, steps);
    thresholds += (std::int64_t{1} << steps) - 1;
    for (const std::int64_t end = column + columns; column < end; ++column)
      fill_bytes(task.bytes + column * block, task.tops->columns[column], counts, numbers);
  }
}

void find_exits(std::uint8_t* exits, const std::int8_t* bytes, const TopSplit* splits, int count) {
  using Bytes = Vector<std::int8_t>;
  constexpr int vectors = block / vector_bytes < 8 ? block / vector_bytes : 8;
  for (int first = 0; first < block; first += vectors * vector_bytes) {
    Bytes held[vectors] = {};
    for (const TopSplit* split = splits; split < splits + count; ++split) {
      const std::int8_t* column = bytes + std::size_t{split->column} * block + first;
      const Bytes bin = splat(split->bin);
      const Bytes from = splat(static_cast<std::int8_t>(split->from));
      const Bytes to = splat(static_cast<std::int8_t>(split->to));
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < vectors; ++i) {
        const Bytes x = load(column + i * vector_bytes);
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512BW__)
        const auto is_high = _mm512_cmpgt_epi8_mask(bits_as<__m512i>(x), bits_as<__m512i>(bin));
        const auto moves =
            _mm512_mask_cmpeq_epi8_mask(is_high, bits_as<__m512i>(held[i]), bits_as<__m512i>(from));
        held[i] = bits_as<Bytes>(
            _mm512_mask_mov_epi8(bits_as<__m512i>(held[i]), moves, bits_as<__m512i>(to)));
#else
        held[i] ^= (x > bin) & (from ^ to) & (held[i] == from);
#endif
      }
    }
    for (std::int64_t i = 0; i < vectors; ++i) store(exits + first + i * vector_bytes, held[i]);
  }
}

/// Takes up to a block of rows down their trees a level at a time, so that no load waits for the
/// one before it, and no branch depends on the data.
template <class T>
class Walkers {
 public:
  /// Walker i has the row i modulo the number of rows.
  explicit Walkers(const ForestTask<T>& task) : splits_(task.splits) {
    for (std::int64_t i = 0, row = 0; i < block; ++i, row = row + 1 < task.rows ? row + 1 : 0)
      rows_[i] = task.features + row * task.columns;
  }

  /// Moves each link on to a leaf.
  void descend(NodeLink* __restrict links, int count) {
    std::uint64_t going[block / 64] = {};
    for (int first = 0; first < count; first += 64) {
      std::uint64_t mask = 0;
      for (int i = 0; i < 64 && first + i < count; ++i)
        mask |= std::uint64_t{links[first + i] >= 0} << i;
      going[first / 64] = mask;
    }
    for (std::uint64_t any = 1; any != 0;) {
      any = 0;
      for (std::int64_t word = 0; word < block / 64; ++word) {
        going[word] = step(links + 64 * word, rows_ + 64 * word, going[word]);
        any |= going[word];
      }
    }
  }

 private:
  /// Moves the walkers in a mask, and returns those that are still at a split.
  std::uint64_t step(NodeLink* __restrict links, const T* const* rows, std::uint64_t going) const {
    std::uint64_t arrived = 0;
    for (std::uint64_t rest = going; rest != 0; rest &= rest - 1) {
      const int i = __builtin_ctzll(rest);
      links[i] = follow(links[i], rows[i]);
      arrived |= std::uint64_t{links[i] < 0} << i;
    }
    return going & ~arrived;
  }

  NodeLink follow(NodeLink link, const T* row) const {
    const Split<T>& split = splits_[link];
    const T x = row[split.feature >> 1];
    const int is_not_low = x <= split.threshold ? 0 : 1;
    const int is_missing = __builtin_isnan(x) ? 1 : 0;
    return split.links[is_not_low - (is_missing & split.feature)];
  }

  const Split<T>* splits_;
  const T* rows_[block];
};

/// Each total takes its leaves in the order of the trees, however the rows came to them.
template <class T, class Combine>
class ForestRun {
 public:
  ForestRun(const ForestTask<T>& task, double start, Combine combine)
      : task_(task), walkers_(task), combine_(combine) {
    const std::int64_t count = task.rows * task.targets;
    for (std::int64_t i = 0; i < count; ++i) task.totals[i] = start;
    task.tops != nullptr ? run_from_tops() : run_from_roots();
    for (std::int64_t i = 0; i < count; ++i) task.result[i] = static_cast<T>(task.totals[i]);
  }

 private:
  /// A few rows go down several trees at once.
  void run_from_roots() {
    const std::int64_t rows = task_.rows;
    for (std::int64_t first = 0; first < task_.tree_count; first += block / rows) {
      const std::int64_t rest = task_.tree_count - first;
      const std::int64_t trees = rest < block / rows ? rest : block / rows;
      for (std::int64_t tree = 0; tree < trees; ++tree) {
        for (std::int64_t row = 0; row < rows; ++row)
          links_[tree * rows + row] = task_.trees[first + tree].root;
      }
      walkers_.descend(links_, static_cast<int>(trees * rows));
      for (std::int64_t tree = 0; tree < trees; ++tree)
        add(task_.trees[first + tree], [&](std::int64_t row) { return links_[tree * rows + row]; });
    }
  }

  void run_from_tops() {
    bin_features(task_);
    for (std::int64_t tree = 0; tree < task_.tree_count;) {
      if (starts_team(tree)) {
        run_team(tree);
        tree += team;
      } else {
        run_from_top(tree++);
      }
    }
  }

  /// Gives the place of the top's first exit among those of all.
  std::int64_t leave_top(std::int64_t tree, std::uint8_t* exits) const {
    const Top& top = task_.tops->tops[tree];
    find_exits(exits, task_.bytes, task_.tops->splits + top.first_split, top.splits);
    return top.first_split + tree;
  }

  void run_from_top(std::int64_t tree) {
    const NodeLink* exit_links = task_.tops->exits + leave_top(tree, exits_[0]);
    for (std::int64_t row = 0; row < task_.rows; ++row) links_[row] = exit_links[exits_[0][row]];
    if (!task_.tops->tops[tree].is_whole) walkers_.descend(links_, static_cast<int>(task_.rows));
    add(task_.trees[tree], [&](std::int64_t row) { return links_[row]; });
  }

  /// A team is some trees in a row that are all top, and have one value for one target in each
  /// leaf.
  bool starts_team(std::int64_t first) const {
    for (std::int64_t tree = first; tree < first + team; ++tree) {
      if (tree == task_.tree_count || !task_.tops->tops[tree].is_whole ||
          task_.trees[tree].width != 1 || task_.trees[tree].target != task_.trees[first].target)
        return false;
    }
    return true;
  }

  void run_team(std::int64_t first) {
    const double* values[team];
    for (int i = 0; i < team; ++i)
      values[i] = task_.tops->exit_values + leave_top(first + i, exits_[i]);
    double* __restrict total = task_.totals + task_.trees[first].target;
    for (std::int64_t row = 0, rows = task_.rows, stride = task_.targets; row < rows;
         ++row, total += stride) {
      double own = *total;
#pragma GCC unroll 8
      for (int i = 0; i < team; ++i) own = combine_(own, values[i][exits_[i][row]]);
      *total = own;
    }
  }

  template <class LeafOf>
  void add(Tree tree, const LeafOf& leaf_of) const {
    double* __restrict totals = task_.totals + tree.target;
    const T* leaves = task_.leaves;
    const std::int64_t rows = task_.rows;
    const std::int64_t stride = task_.targets;
    if (tree.width == 1) {
      for (std::int64_t row = 0; row < rows; ++row)
        totals[row * stride] = combine_(totals[row * stride], leaves[~leaf_of(row)]);
      return;
    }
    for (std::int64_t row = 0; row < rows; ++row, totals += stride) {
      const T* leaf = leaves + ~leaf_of(row);
      for (int i = 0; i < tree.width; ++i) totals[i] = combine_(totals[i], leaf[i]);
    }
  }

  const ForestTask<T>& task_;
  Walkers<T> walkers_;
  Combine combine_;
  alignas(64) NodeLink links_[block];
  alignas(64) std::uint8_t exits_[team][block];
};

template <class T>
void run_forest(const ForestTask<T>& task) {
  if (task.reduction == Reduction::Sum) {
    const ForestRun run(task, 0.0, [](double a, double b) { return a + b; });
    return;
  }
  const double sign = task.reduction == Reduction::Max ? 1 : -1;
  const ForestRun run(task, -sign * infinity, [sign](double a, double b) {
    return sign * b > sign * a || __builtin_isnan(b) ? b : a;
  });
}

}  // namespace

void run_float_forest(const ForestTask<float>& task) { run_forest(task); }
void run_double_forest(const ForestTask<double>& task) { run_forest(task); }

}  // namespace tsrun::cpu::TSRUN_ISA

// NOLINTEND(modernize-avoid-c-arrays)
