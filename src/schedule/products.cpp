#include "schedule/products.h"

#include "core/small_types.h"
#include "schedule/operands.h"
#include "schedule/window_matching.h"
#include "transforms/narrow_source.h"

namespace tsrun {
namespace {

using Kind = NarrowSource::Kind;
using Operand = MatMulKernel::Operand;

Dim size_from_end(const Dims& shape, std::size_t axis) {
  return shape.size() < axis ? Dim(1) : *(shape.end() - axis);
}

/// The source of an operand, if its widening comes last, or just before a batch repeats it.
std::optional<NarrowSource> last_widening(const Program& program, ValueId operand) {
  std::optional<NarrowSource> source = find_narrow_source(program, operand);
  const auto is_repeat = [&](ValueId step) { return repeats_matrices(program, program[step]); };
  return source && source->codes.shape.size() >= 2 && std::ranges::all_of(source->steps, is_repeat)
             ? source
             : std::nullopt;
}

/// Whether the scale and the zero point change only from one block of the depth to the next.
bool has_blocks_in_depth(const NarrowSource& source) {
  constexpr std::int64_t shortest_run = 8;
  const auto is_shared = [](const auto& part) {
    return !part || size_from_end(part->shape, 2) == 1;
  };
  if (source.blocks.size == 0) return is_shared(source.scale) && is_shared(source.zero);
  return source.blocks.axis + 2 == std::ssize(source.codes.shape) &&
         source.blocks.size % shortest_run == 0;
}

/// The operands of a product with an encoding. The left one may be float32 as it is.
struct Sources {
  std::optional<NarrowSource> left;
  NarrowSource right;
};

std::optional<Sources> find_sources(const FusionState& state, ValueId product, ValueId root) {
  const Program& program = state.program;
  const Instruction& instruction = program[product];

  if (!state.options.fuse) return std::nullopt;
  const std::optional<NarrowSource> right = last_widening(program, instruction.inputs[1]);
  if (!right || !has_blocks_in_depth(*right)) return std::nullopt;
  std::optional<NarrowSource> left = last_widening(program, instruction.inputs[0]);
  if (right->kind == Kind::Centred) {
    const bool is_narrow = left && (!left->zero || element_count(left->zero->shape) == 1);
    return is_narrow ? std::optional(Sources{left, *right}) : std::nullopt;
  }
  if (right->zero) {
    const DType zero = program[right->zero->storage].type.dtype;
    if (zero != program[right->codes.storage].type.dtype && !is_half(zero) &&
        zero != DType::Float32)
      return std::nullopt;
  }
  // The host has to rearrange the operand, which only weights are worth. No other device decodes
  // small floats.
  if (state.is_on_host(root) ? !is_weight(program, *right, state.constant)
                             : is_small_float(program[right->codes.storage].type.dtype))
    return std::nullopt;
  return Sources{left && left->kind == Kind::Halves ? left : std::nullopt, *right};
}

class ProductBuilder {
 public:
  ProductBuilder(FusionState& state, Kernel& kernel, ValueId product)
      : state_(state),
        program_(state.program),
        kernel_(kernel),
        product_(program_[product]),
        sources_(find_sources(state, product, kernel.output)) {}

  MatMulKernel build(Region epilogue) {
    const Dims& shape = product_.type.shape;
    MatMulKernel product{.batch = {shape.begin(), shape.end() - 2},
                         .m = *(shape.end() - 2),
                         .n = shape.back(),
                         .k = shape_of(0).back(),
                         .epilogue = std::move(epilogue)};
    read_left(product);
    if (sources_) {
      read_encoded(product);
    } else {
      product.right = read({product_.inputs[1], shape_of(1)}, shape_of(1));
    }
    return product;
  }

 private:
  const Dims& shape_of(std::size_t operand) const {
    return program_[product_.inputs[operand]].type.shape;
  }

  /// Through as many views as strides can express. With `bits`, also through an unpacking.
  Operand read(const Composite::Operand& operand, const Dims& shape, int* bits = nullptr) {
    OperandReader reader(state_, kernel_, shape);
    OperandReader::Place place =
        reader.start(operand.storage, broadcast_layout(operand.shape, shape));
    while (reader.pass_view(place)) {
    }
    const DType dtype = program_[place.value].type.dtype;
    const Composite* packed =
        bits != nullptr ? composite_at<composite::Unpack>(program_, place.value) : nullptr;
    if (packed != nullptr && (dtype == DType::Int4 || dtype == DType::UInt4)) {
      *bits = 4;
      place.value = packed->operands[0]->storage;
    }
    // What is packed once must have one form.
    const Layout& layout = reader.space().layouts[place.layout];
    bool has_one_form = layout.offset.is_fixed() && layout.strides.is_fixed();
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      has_one_form = has_one_form && (shape[axis].is_fixed() ||
                                      (layout.strides[axis] == 0 && axis + 2 < shape.size()));
    return {state_.add_input(kernel_, place.value), layout,
            is_small_float(dtype) ? dtype : held_as(dtype),
            has_one_form && state_.is_hoisted(place.value, kernel_.output)};
  }

  std::optional<WindowMatch> match_windows(const Composite::Operand& left) const {
    const NarrowSource* source = sources_ && sources_->left ? &*sources_->left : nullptr;
    const auto is_padding = [&](ValueId background) {
      if (source == nullptr || !source->zero) return is_filled_with(program_, background, 0);
      return program_.source_of(background) == program_.source_of(source->zero->storage);
    };
    const bool suits =
        sources_ ? left.shape == shape_of(0) && program_[left.storage].type.shape == left.shape
                 : product_.type.dtype == DType::Float32 && product_.type.shape.back() != 1;
    const std::optional<WindowMatch> match =
        suits ? match_convolution(state_, left.storage, is_padding, kernel_.output) : std::nullopt;
    return match && sources_ && match->is_transposed ? std::nullopt : match;
  }

  void read_left(MatMulKernel& product) {
    const Composite::Operand left = sources_ && sources_->left
                                        ? sources_->left->codes
                                        : Composite::Operand{product_.inputs[0], shape_of(0)};
    if (const std::optional<WindowMatch> windows = match_windows(left)) {
      product.left = {add_images(state_, kernel_, *windows), Layout::row_major(left.shape),
                      program_[left.storage].type.dtype};
      product.windows = {windows->geometry, windows->is_transposed};
    } else {
      product.left = read(left, shape_of(0));
    }
  }

  void read_encoded(MatMulKernel& product) {
    const NarrowSource& right = sources_->right;
    BasicEncoding<Dim>& encoding = product.encoding.emplace();
    encoding.bits = right.kind == Kind::Halves ? 16 : 8;
    product.right =
        read(right.codes, shape_of(1), right.kind == Kind::Dequantized ? &encoding.bits : nullptr);
    encoding.block =
        right.blocks.size > 0 ? right.blocks.size : std::numeric_limits<std::int64_t>::max();
    encoding.may_round_left = product_.as<prim::MatMul>()->may_round_left;
    const auto read_parameter = [&](const Composite::Operand& part) {
      Dims shape = shape_of(1);
      *(shape.end() - 2) = size_from_end(part.shape, 2);
      return read(part, shape);
    };
    if (right.scale) encoding.scales = read_parameter(*right.scale);
    if (const std::optional<int> zero = common_zero(right)) {
      encoding.zero = *zero;
    } else {
      encoding.zeros = read_parameter(*right.zero);
    }
    if (!sources_->left) return;
    const NarrowSource& left = *sources_->left;
    if (left.zero) encoding.left_zero = read({left.zero->storage, {}}, {});
    const bool is_signed = program_[left.codes.storage].type.dtype == DType::Int8;
    encoding.is_left_rectified = common_zero(left) == (is_signed ? -128 : 0);
  }

  std::optional<int> common_zero(const NarrowSource& source) const {
    if (!source.zero) return 0;
    const auto* constant = program_[program_.source_of(source.zero->storage)].as<prim::Constant>();
    if (constant == nullptr || !is_byte(widened(constant->value.dtype()))) return std::nullopt;
    const std::span<const std::byte> all = constant->value.raw();
    return std::ranges::adjacent_find(all, std::not_equal_to()) == all.end()
               ? std::optional(static_cast<int>(constant->value.number_at(0)))
               : std::nullopt;
  }

  FusionState& state_;
  const Program& program_;
  Kernel& kernel_;
  const Instruction& product_;
  std::optional<Sources> sources_;
};

/// Many small products with one right operand are better run as one tall product.
void fold_batch_into_rows(MatMulKernel& product) {
  Dims& left = product.left.layout.strides;
  while (!product.batch.empty()) {
    const std::size_t axis = product.batch.size() - 1;
    const auto varies = [&](const Operand* part) { return part->layout.strides[axis] != 0; };
    if (product.batch[axis] != 1) {
      if (std::ranges::any_of(product.right_parts(), varies) ||
          (product.m != 1 && left[axis] != left[axis + 1] * product.m))
        return;
      if (product.m == 1) left[axis + 1] = left[axis];
      product.m *= product.batch[axis];
    }
    product.batch.pop_back();
    left.erase(left.begin() + axis);
    for (Operand* part : product.right_parts())
      part->layout.strides.erase(part->layout.strides.begin() + axis);
  }
}

}  // namespace

bool has_encoding(const FusionState& state, ValueId product, ValueId root) {
  return find_sources(state, product, root).has_value();
}

MatMulKernel matmul_kernel(FusionState& state, Kernel& kernel, ValueId product, Region epilogue) {
  MatMulKernel built = ProductBuilder(state, kernel, product).build(std::move(epilogue));
  if (!built.windows) fold_batch_into_rows(built);
  return built;
}

}  // namespace tsrun
