#include <bit>

#include "backends/opencl/attention_tiling.h"
#include "backends/opencl/matmul_operand.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

std::string float_literal(double value) {
  return literal(DType::Float32, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

class AttentionWriter {
 public:
  AttentionWriter(const AttentionKernel& kernel, KernelWriter& writer)
      : kernel_(kernel),
        writer_(writer),
        arguments_(writer.arguments()),
        query_(kernel.query, kernel.batch, kernel.queries, kernel.depth, true),
        key_(kernel.key, kernel.batch, kernel.keys, kernel.depth, false),
        values_(kernel.values, kernel.batch, kernel.value_depth, kernel.keys, false) {}

  void write() {
    constexpr std::int64_t most_alone = 4;
    writer_.needs().dtypes.insert(DType::Float32);
    if (arguments_.holds(kernel_.queries <= most_alone)) return write_lone();
    const auto is_sent = [&](const MatMulOperand* operand) {
      return operand->dtype() == kernel_.result_dtype && operand->has_runs_of(8);
    };
    const AttentionTiling tiling =
        choose_tiling(kernel_, writer_.limits(),
                      std::ranges::all_of(std::array{&query_, &key_, &values_}, is_sent));
    writer_.set_tiled(tiling.ptx);
    KernelWriter::Macros macros = common_macros();
    macros += tile_macros(tiling);
    macros += operand_macros(tiling);
    const Dim tiles = element_count(kernel_.batch) * divide_up(kernel_.queries, tiling.queries);
    if (tiling.ptx != Ptx::None) return write_halves(tiling, tiles, macros);
    writer_.add_pass("attention", macros, tiles, tiling.items());
  }

 private:
  void write_halves(const AttentionTiling& tiling, Dim tiles, KernelWriter::Macros macros) {
    const bool has_warpgroups = tiling.ptx == Ptx::Hopper;
    macros += {{"KIND", cat(tiling.dtype)},
               {"MMA", cat("MMA_", tiling.dtype)},
               {"PACK", cat("PACK_", tiling.dtype)},
               {"WARPGROUPS", has_warpgroups ? "1" : "0"},

               {"BATCH", writer_.index(element_count(kernel_.batch))},
               {"FINISH_PAIR(batch, query, column, first, second, total)",
                add_pair_finish() + "batch, query, column, first, second, total)"}};
    macros.emplace_back("RANGE(batch, tile, block)", add_ranges(tiling, macros));
    writer_.add_functions(has_warpgroups ? "attention_warpgroups" : "attention_warps", macros);
    writer_.add_pass("attention_halves", macros, tiles, tiling.items());
  }

  /// Whether a bias or a mask changes along an axis of [batch..., queries, keys].
  bool varies_along(std::size_t axis) const {
    return std::ranges::any_of(kernel_.adjustments, [&](const auto& adjustment) {
      return adjustment && adjustment->operand.layout.strides[axis] != 0;
    });
  }

  /// Most blocks of a mask are all 0 or all hidden. A pass that finds those pays if there are
  /// many, and if heads or queries share them.
  std::string add_ranges(const AttentionTiling& tiling, KernelWriter::Macros macros) {
    constexpr std::int64_t fewest_keys = 384;
    const std::size_t rank = kernel_.batch.size();
    Dims matrices = kernel_.batch;
    for (std::size_t axis = 0; axis < rank; ++axis)
      matrices[axis] = varies_along(axis) ? matrices[axis] : 1;
    const bool is_shared = matrices != kernel_.batch || !varies_along(rank);
    if (kernel_.op.softcap == 0 && !is_adjusted()) return "(float2)0";
    if (kernel_.op.softcap > 0 || !is_shared || !arguments_.holds(kernel_.keys >= fewest_keys))
      return "(float2)NAN";

    const Dim tiles = varies_along(rank) ? divide_up(kernel_.queries, tiling.queries) : 1;
    const Dim blocks = divide_up(kernel_.keys, tiling.keys);
    const Dim ranges = element_count(matrices) * tiles * blocks;
    writer_.reaches(ranges);
    writer_.set_scratch(ranges * 8);
    macros +=
        {{"BATCH_OF(matrix)", add_renumbering("batch_of", matrices, kernel_.batch) + "matrix)"},
         {"BLOCKS", writer_.index(blocks)},
         {"RANGE_TILES", writer_.index(tiles)},
         {"RANGE_QUERIES", varies_along(rank) ? "TILE_Q" : "1"}};
    writer_.add_pass("attention_ranges", macros, ranges, tiling.items());
    return cat("((global const float2*)scratch)[(",
               add_renumbering("matrix_of", kernel_.batch, matrices), "batch) * ",
               writer_.index(tiles), varies_along(rank) ? " + tile" : "", ") * ",
               writer_.index(blocks), " + block]");
  }

  /// A function from a position in one batch to that in another, where some axes are 1.
  std::string add_renumbering(std::string_view name, const Dims& from, const Dims& to) {
    Layout layout = Layout::row_major(to);
    for (std::size_t axis = 0; axis < to.size(); ++axis)
      layout.strides[axis] = from[axis] == to[axis] ? layout.strides[axis] : 0;
    return writer_.add_function("INDEX", name, "INDEX i",
                                cat(coordinates(from, first_axes(from.size()), "i", arguments_),
                                    "  return ", offset(layout, arguments_), ";\n"));
  }

  /// Up to two blocks of keys are not worth a second pass. It asks nothing about the sizes, so that
  /// one variant serves a cache as it grows.
  Dim splits_for(Dim rows, Dim blocks) const {
    const Dim to_fill_device = Dim(2 * writer_.limits().compute_units) / rows;
    const Dim has_several = min(max(blocks - 2, 0), 1);
    return max(has_several * min(blocks, to_fill_device), 1);
  }

  void write_lone() {
    const Dim rows = element_count(kernel_.batch) * kernel_.queries;
    const LoneTiling tiling = choose_lone_tiling(kernel_, writer_);
    const Dim blocks = divide_up(kernel_.keys, tiling.keys());
    const Dim splits = splits_for(rows, blocks);
    const Dim record = kernel_.value_depth + 2;
    KernelWriter::Macros macros = common_macros();
    macros += lone_operand_macros(tiling);
    macros += {{"GROUP", cat(tiling.items)},
               {"LANES", cat(tiling.lanes)},
               {"OWN", cat(tiling.own)},
               {"TOGETHER", cat(tiling.together)},
               {"SPLITS", writer_.index(splits)},
               {"CHUNK", writer_.index(divide_up(blocks, splits) * tiling.keys())},
               {"IS_SPLIT", splits == 1 ? "0" : "1"}};
    writer_.reaches(2 * blocks * tiling.keys() + rows * splits * record);
    writer_.add_entry("lone_attention", macros, rows * splits, tiling.items, tiling.local_bytes());
    if (splits == 1) return;
    const Dim count = rows * kernel_.value_depth;
    writer_.set_scratch(rows * splits * record * 4);
    macros.emplace_back("COUNT", writer_.index(count));
    writer_.add_entry("attention_merge", macros,
                      divide_up(count, tiling.items) * min(splits - 1, 1), tiling.items, 0);
  }

  KernelWriter::Macros lone_operand_macros(const LoneTiling& tiling) {
    KernelWriter::Macros macros;
    const auto add = [&](std::string_view name, const MatMulOperand& operand) {
      const bool is_deep_in_k = &operand != &values_;
      std::int64_t width = operand.is_along_k() == is_deep_in_k ? 8 : 1;
      while (width > 1 && !operand.has_runs_of(width)) width /= 2;
      const std::int64_t padded = tiling.lanes * tiling.own;
      macros += operand.add_to(
          writer_, name,
          {DType::Float32, width, is_deep_in_k ? 1 : padded, is_deep_in_k ? padded : 1});
    };
    add("QUERY", query_);
    add("KEY", key_);
    add("VALUE", values_);
    return macros;
  }

  KernelWriter::Macros common_macros() {
    bias_ = add_bias();
    biased_ = add_biased();
    return {{"VALUE_DEPTH", cat(kernel_.value_depth)},
            {"QUERIES", writer_.index(kernel_.queries)},
            {"KEYS", writer_.index(kernel_.keys)},
            {"IS_CAUSAL", kernel_.op.is_causal ? "1" : "0"},
            {"FACTOR", factor()},
            {"BIAS(batch, query, key)", bias_ + "batch, query, key)"},
            {"BIASED(product, bias)", biased_ + "product, bias)"},
            {"FINISH(batch, query, column, sum, total)",
             add_finish() + "batch, query, column, sum, total)"}};
  }

  KernelWriter::Macros tile_macros(const AttentionTiling& tiling) {
    return {
        {"T", run_type(tiling.dtype, 1)},
        {"GROUP", cat(tiling.items())},
        {"GRID_Q", cat(tiling.rows)},
        {"LANES", cat(tiling.lanes)},
        {"TILE_Q", cat(tiling.queries)},
        {"TILE_K", cat(tiling.keys)},
        {"PADDED", cat(tiling.depth)},
        {"PADDED_VALUES", cat(tiling.value_depth)},
        {"SCORE(batch, query, key, product)", add_score(tiling) + "batch, query, key, product)"}};
  }

  KernelWriter::Macros operand_macros(const AttentionTiling& tiling) {
    KernelWriter::Macros macros;
    const auto add = [&](std::string_view name, const MatMulOperand& operand, std::int64_t side,
                         std::int64_t depth) {
      if (is_half(tiling.dtype)) {
        const Slab slab = tiling.ptx == Ptx::Hopper
                              ? swizzled_slab(side, depth)
                              : slab_of_halves(side, depth, operand.is_along_k());
        macros += operand.add_to(writer_, name, {tiling.dtype, 8, side, depth, slab});
        return;
      }
      // A query, a key or a value is a line of its slab.
      const Slab slab = &operand == &values_ ? Slab{1, side + 4, depth * (side + 4)}
                                             : Slab{depth + 4, 1, side * (depth + 4)};
      const bool has_runs = operand.has_runs_of(4) && side % 4 == 0;
      macros += operand.add_to(writer_, name, {tiling.dtype, has_runs ? 4 : 1, side, depth, slab});
    };
    add("QUERY", query_, tiling.queries, tiling.depth);
    add("KEY", key_, tiling.keys, tiling.depth);
    add("VALUE", values_, tiling.value_depth, tiling.keys);
    return macros;
  }

  std::string factor() {
    std::string text = "1.0F";
    for (const auto& [number, divides] : kernel_.factors) {
      writer_.needs().inputs[number.input] = DType::Float32;
      text += cat(divides ? " / in" : " * in", number.input, "[0]");
    }
    return cat("(", text, ")");
  }

  /// Names the coordinates of the `batch`, and then those two.
  std::string coordinates_with(std::string_view row, std::string_view column) {
    const std::size_t rank = kernel_.batch.size();
    return cat(coordinates(kernel_.batch, first_axes(rank), "batch", arguments_), "  const INDEX c",
               rank, " = ", row, ", c", rank + 1, " = ", column, ";\n");
  }

  /// An expression for its element, as a float.
  std::string adjustment(std::size_t index) {
    const auto& [operand, formula] = *kernel_.adjustments[index];
    writer_.reaches({joined(kernel_.batch, {kernel_.queries, kernel_.keys}), {operand.layout}});
    if (!formula) {
      writer_.needs().inputs[operand.input] = operand.dtype;
      return converted(cat("in", operand.input, "[", offset(operand.layout, arguments_), "]"),
                       operand.dtype, DType::Float32);
    }
    // Most formulas still have the queries and the keys as their last axes, and so need no
    // division.
    writer_.reaches(formula->space);
    const Dims& extents = formula->space.extents;
    const std::size_t rank = extents.size();
    const bool has_own_axes =
        rank >= 2 && extents[rank - 2] == kernel_.queries && extents[rank - 1] == kernel_.keys;
    const std::string place =
        has_own_axes ? cat(coordinates(extents, first_axes(rank - 2), "matrix", arguments_),
                           "  const INDEX c", rank - 2, " = query, c", rank - 1, " = key;\n")
                     : coordinates(extents, first_axes(rank),
                                   cat("((matrix * ", writer_.index(kernel_.queries),
                                       " + query) * ", writer_.index(kernel_.keys), " + key)"),
                                   arguments_);
    const std::string call = writer_.add_function(
        type_name(operand.dtype), cat("adjustment", index), "INDEX matrix, INDEX query, INDEX key",
        cat(place, terms(*formula, writer_.needs()), "  return value;\n"));
    Layout matrices = Layout::row_major(formula_batch(operand));
    for (std::size_t axis = 0; axis < matrices.strides.size(); ++axis) {
      if (operand.layout.strides[axis] == 0) matrices.strides[axis] = 0;
    }
    return converted(cat(call, offset(matrices, arguments_), ", query, key)"), operand.dtype,
                     DType::Float32);
  }

  /// The batch, without the axes that repeat an operand.
  Dims formula_batch(const AttentionKernel::Operand& operand) const {
    Dims batch = kernel_.batch;
    for (std::size_t axis = 0; axis < batch.size(); ++axis)
      batch[axis] = operand.layout.strides[axis] == 0 ? 1 : batch[axis];
    return batch;
  }

  bool is_adjusted() const {
    return std::ranges::any_of(kernel_.adjustments,
                               [](const auto& one) { return one.has_value(); });
  }

  /// The biases and the mask are one bias.
  std::string add_bias() {
    const auto& [bias, mask, late_bias] = kernel_.adjustments;
    std::string text =
        cat(coordinates_with("query", "key"), "  float bias = ", bias ? adjustment(0) : "0", ";\n");
    if (mask)
      text += cat("  if (", adjustment(1), kernel_.op.mask_hides ? " != 0" : " == 0",
                  ") bias = ", float_literal(kernel_.op.hidden_score), ";\n");
    if (late_bias) text += cat("  bias += ", adjustment(2), ";\n");
    return writer_.add_function("float", "bias", "INDEX batch, INDEX query, INDEX key",
                                text + "  return bias;\n");
  }

  /// A key that the bias hides is so whatever its product.
  std::string add_biased() {
    const composite::Attention& op = kernel_.op;
    std::string text;
    if (op.softcap > 0)
      text += cat("  product = tanh_float32(product / ", float_literal(op.softcap), ") * ",
                  float_literal(op.softcap), ";\n");
    text += is_adjusted() ? cat("  return bias <= ", float_literal(op.hidden_score),
                                " ? bias : product + bias;\n")
                          : "  return product;\n";
    return writer_.add_function("float", "biased", "float product, float bias", text);
  }

  std::string add_score(const AttentionTiling& tiling) {
    std::string text = "  if (false";
    if (!is_multiple(kernel_.queries, tiling.queries))
      text += cat(" || query >= ", writer_.index(kernel_.queries));
    if (!is_multiple(kernel_.keys, tiling.keys))
      text += cat(" || key >= ", writer_.index(kernel_.keys));
    text += cat(kernel_.op.is_causal ? " || key > query" : "", ") return -INFINITY;\n  return ",
                biased_, "product, ", bias_, "batch, query, key));\n");
    return writer_.add_function("float", "score",
                                "INDEX batch, INDEX query, INDEX key, float product", text);
  }

  /// Whether a query with that `total` of weights gives zeros.
  std::string is_cleared() {
    const composite::Attention& op = kernel_.op;
    return cat(writer_.index(kernel_.keys), " == 0",
               op.zeroes_nan_weights     ? " || !(total > 0)"
               : op.zeroes_blind_queries ? " || total == 0"
                                         : "");
  }

  std::string add_finish() {
    writer_.set_output(kernel_.result_dtype);
    writer_.reaches(
        {joined(kernel_.batch, {kernel_.queries, kernel_.value_depth}), {kernel_.result}});
    return writer_.add_function(
        "void", "finish", "INDEX batch, INDEX query, uint column, float sum, float total",
        cat(coordinates_with("query", "column"), "  const float value = ", is_cleared(),
            " ? 0 : sum / total;\n  out[", offset(kernel_.result, arguments_),
            "] = ", converted("value", DType::Float32, kernel_.result_dtype), ";\n"));
  }

  /// For two neighbouring 16-bit results, which are one word if the layout allows.
  std::string add_pair_finish() {
    const Layout& result = kernel_.result;
    const Dims steps = joined(part_of(result.strides, 0, std::ssize(result.strides) - 1),
                              {result.offset, kernel_.value_depth});
    const bool is_word = result.strides.back() == 1 &&
                         std::ranges::all_of(steps, [](Dim step) { return is_multiple(step, 2); });
    return writer_.add_function(
        "void", "finish_pair",
        "INDEX batch, INDEX query, uint column, float first, float second, float total",
        cat(coordinates_with("query", "column"), "  uint pair;\n  PACK_", kernel_.result_dtype,
            "(pair, first * (1 / total), second * (1 / total));\n  if (", is_cleared(),
            ") pair = 0;\n", "  global ushort* const to = out + (", offset(result, arguments_),
            ");\n",
            is_word ? "  *(global uint*)to = pair;\n"
                    : cat("  to[0] = pair;\n  if (column + 1 < ", kernel_.value_depth, ") to[",
                          arguments_.number(result.strides.back()), "] = pair >> 16;\n")));
  }

  const AttentionKernel& kernel_;
  KernelWriter& writer_;
  Arguments& arguments_;
  MatMulOperand query_;
  MatMulOperand key_;
  MatMulOperand values_;
  std::string bias_;  ///< The start of a call, as is the next.
  std::string biased_;
};

}  // namespace

void write(const AttentionKernel& kernel, KernelWriter& writer) {
  AttentionWriter(kernel, writer).write();
}

}  // namespace tsrun::opencl
