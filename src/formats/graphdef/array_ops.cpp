// Constants, shapes, joining, padding and moving blocks.

#include "formats/graphdef/schema.h"
#include "formats/graphdef/tensor.h"
#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

Expr constant(N n) {
  Tensor value = read_tensor(n.attribute("value").message(AttrValue::tensor));
  if (n.dtype("dtype", value.dtype()) != value.dtype())
    throw Error("its dtype is ", n.dtype("dtype"), ", but its value is ", value.type());
  return value;
}

Expr shape_of(N n, const Expr& x) { return n.op("shape", {x, n.dtype("out_type", DType::Int32)}); }

bool has_zero(const Tensor& sizes) {
  for (std::int64_t i = 0; is_number(sizes.dtype()) && i < sizes.count(); ++i) {
    if (sizes.number_at(i) == 0) return true;
  }
  return false;
}

/// Beside a size of 0, a -1 is worked out from the sizes that are not 0.
Expr reshape(N n) {
  const Expr x = n.input(0);
  const Tensor* known = n.constant(n.input(1));
  if (known != nullptr && !has_zero(*known)) return n.reshape(x, n.input(1));
  const Expr sizes = n.cast(n.input(1), DType::Int64);
  const auto product = [&](const Expr& all) { return n.op("prod", {n.op("maximum", {all, 1})}); };
  return n.reshape(x, n.where(equal(sizes, -1) & n.op("any", {equal(sizes, 0)}),
                              floor_divide(product(n.shape(x)), product(sizes)), sizes));
}

Exprs split_along(N n, const Expr& x, const Expr& parts, const Expr& axis) {
  return results_of(n.op("split", {x, parts}, {{"axis", axis}}), n.integer("num_split"));
}

/// Where each of the shapes starts when they are joined along an axis.
Exprs concat_offsets(N n) {
  const Expr rank = n.op("size", {n.input(1)});
  const Expr is_joined = equal(n.op("range", {rank}), n.input(0) % rank);
  Exprs offsets = {n.op("zeros_like", {n.input(1)})};
  for (const Expr& shape : n.inputs(1, 1))
    offsets.push_back(offsets.back() + n.where(is_joined, shape, 0));
  return offsets;
}

Expr roll(N n) {
  const Tensor* axes = n.constant(n.input(2));
  if (axes == nullptr) throw Error("its axis must be a constant").as(Error::Kind::UnsupportedOp);
  const Expr shifts = n.reshape(n.cast(n.input(1), DType::Int64), Ints{axes->count()});
  Expr x = n.input(0);
  for (std::int64_t i = 0; i < axes->count(); ++i) {
    const Expr axis = n.reshape(n.input(2), Ints{-1})[i];
    const Expr size = n.size(x, axis);
    x = n.op("gather", {x, (n.op("range", {size}) - shifts[i]) % size}, {{"axis", axis}});
  }
  return x;
}

Expr reverse_sequences(N n) {
  const Ints axes = {n.integer("batch_dim", 0), n.integer("seq_dim")};
  const Expr x = n.op("moveaxis", {n.input(0), axes, Ints{0, 1}});
  const Expr steps = n.op("range", {n.size(x, 1)});
  const Expr lengths = n.cast(n.input(1), DType::Int64).at({Expr::slice(), Expr()});
  const Expr reversed = n.op("gather", {x, n.where(steps < lengths, lengths - 1 - steps, steps)},
                             {{"axis", 1}, {"batch_dims", 1}});
  return n.op("moveaxis", {reversed, Ints{0, 1}, axes});
}

Expr mirror_pad_gradient(N n) {
  const Expr shape = shape_of(n, n.input(0));
  const Expr added = n.cast_like(n.op("sum", {n.input(1)}, {{"axis", 1}}), shape);
  return n.gradient(
      n.op("zeros", {shape - added, n.dtype()}),
      [&](const Expr& x) {
        return n.op("pad", {x, n.input(1), n.text("mode")});
      },
      n.input(0));
}

/// Between [batch, height, width, channels] and the same with blocks of pixels in the channels.
Expr move_blocks(N n, bool to_depth) {
  const std::int64_t block = n.integer("block_size");
  if (block < 2 || block > INT32_MAX) throw Error("its block_size cannot be ", block);
  const std::string format = n.text("data_format", "NHWC");
  if (format != "NHWC" && format != "NCHW") throw TfNode::unsupported("data_format");
  Expr x = n.ensure_shape(n.input(0), Ints(4, -1));
  if (format == "NCHW") x = n.op("moveaxis", {x, 1, 3});
  const Expr s = n.shape(x);
  const Expr height = to_depth ? floor_divide(s[1], block) : s[1] * block;
  const Expr width = to_depth ? floor_divide(s[2], block) : s[2] * block;
  const Expr depth = to_depth ? s[3] * (block * block) : floor_divide(s[3], block * block);
  const Expr blocks = n.reshape(x, to_depth ? Expr::list({s[0], height, block, width, block, s[3]})
                                            : Expr::list({s[0], s[1], s[2], block, block, depth}));
  const Expr y = n.reshape(n.op("transpose", {blocks, Ints{0, 1, 3, 2, 4, 5}}),
                           Expr::list({s[0], height, width, depth}));
  return format == "NCHW" ? n.op("moveaxis", {y, 3, 1}) : y;
}

/// What SpaceToBatchND and BatchToSpaceND share. The `count` axes after the batch are in blocks.
struct Blocks {
  explicit Blocks(N node)
      : n(node),
        sizes(n.cast(n.has("block_size") ? Expr(Ints(2, n.integer("block_size"))) : n.input(1),
                     DType::Int64)),
        count(n.size(sizes, 0)) {}

  Expr spatial(const Expr& shape) const { return shape[Expr::slice(1, count + 1)]; }
  Expr rest(const Expr& shape) const { return shape[Expr::slice(count + 1)]; }
  /// The last input, with a [before, after] for every axis.
  Expr margins() const {
    const Expr others = n.rank(n.input(0)) - count - 1;
    return n.op("pad", {n.cast(n.last_input(), DType::Int64),
                        Expr::list({Expr::list({1, others}), Expr::list({0, 0})})});
  }
  /// From [batch, outer 1, block 1, ..., rest] to [block 1, ..., batch, outer 1, ..., rest].
  Expr order() const {
    const Expr outer = n.op("range", {count}) * 2 + 1;
    return n.concat(
        {outer + 1, Ints{0}, outer, n.op("range", {count * 2 + 1, n.rank(n.input(0)) + count})});
  }

  N n;
  Expr sizes;
  Expr count;
};

Expr space_to_batch(N n) {
  const Blocks blocks(n);
  const Expr padded = n.op("pad", {n.input(0), blocks.margins()});
  const Expr shape = n.shape(padded);
  const Expr batch = shape[Expr::slice({}, 1)];
  const Expr outer = floor_divide(blocks.spatial(shape), blocks.sizes);
  const Expr pairs = n.op("stack", {Expr::list({outer, blocks.sizes})}, {{"axis", 1}});
  const Expr cut =
      n.reshape(padded, n.concat({batch, n.reshape(pairs, Ints{-1}), blocks.rest(shape)}));
  return n.reshape(n.op("transpose", {cut, blocks.order()}),
                   n.concat({batch * n.op("prod", {blocks.sizes}), outer, blocks.rest(shape)}));
}

Expr batch_to_space(N n) {
  const Blocks blocks(n);
  const Expr shape = n.shape(n.input(0));
  const Expr batch = floor_divide(shape[Expr::slice({}, 1)], n.op("prod", {blocks.sizes}));
  const Expr cut = n.reshape(n.input(0), n.concat({blocks.sizes, batch, shape[Expr::slice(1)]}));
  const Expr whole = n.concat({batch, blocks.spatial(shape) * blocks.sizes, blocks.rest(shape)});
  const Expr joined =
      n.reshape(n.op("transpose", {cut, n.op("invert_permutation", {blocks.order()})}), whole);
  const Expr crops = blocks.margins();
  return n.op("slice",
              {joined, crops.at({Expr::slice(), 0}), whole - n.op("sum", {crops}, {{"axis", 1}})});
}

}  // namespace

void add_array_translations(Translations& table) {
  table.rename({{"Transpose", "transpose"},
                {"Tile", "tile"},
                {"BroadcastTo", "broadcast_to"},
                {"Fill", "fill"},
                {"Rank", "rank"},
                {"ZerosLike", "zeros_like"},
                {"OnesLike", "ones_like"},
                {"Pad", "pad"}});
  table.add({"Const", "HostConst"}, constant);
  table.add({"Reshape"}, reshape);
  table.add({"Shape"}, [](N n) { return shape_of(n, n.input(0)); });
  table.add({"VariableShape"}, [](N n) { return shape_of(n, n.variable(0)); });
  table.add_several({"ShapeN"}, [](N n) {
    Exprs shapes;
    for (const Expr& x : n.inputs()) shapes.push_back(shape_of(n, x));
    return shapes;
  });
  table.add({"Size"}, [](N n) {
    return n.op("size", {n.input(0), n.dtype("out_type", DType::Int32)});
  });
  table.add({"EnsureShape"}, [](N n) {
    const std::optional<Ints> shape = n.declared_shape("shape");
    return shape ? n.ensure_shape(n.input(0), *shape) : n.input(0);
  });
  table.add({"ExpandDims"}, [](N n) {
    return n.op("expand_dims", {n.input(0)}, {{"axis", n.input(1)}});
  });
  table.add({"Squeeze"}, [](N n) {
    return n.op("squeeze", {n.input(0)}, {{"axis", n.integers("squeeze_dims")}});
  });
  table.add({"ReverseV2"}, [](N n) {
    return n.op("reverse", {n.input(0)}, {{"axis", n.input(1)}});
  });
  table.add({"Reverse"}, [](N n) {
    return n.op("reverse", {n.input(0)},
                {{"axis", n.reshape(n.op("nonzero", {n.input(1)}), Ints{-1})}});
  });
  table.add({"ReverseSequence"}, reverse_sequences);
  table.add({"Roll"}, roll);
  table.add({"Empty"}, [](N n) { return n.op("zeros", {n.input(0), n.dtype("dtype")}); });
  table.add({"BroadcastArgs"}, [](N n) {
    return n.cast_like(n.op("broadcast_dynamic_shape", n.inputs()), n.input(0));
  });
  table.add_several(
      {"BroadcastGradientArgs"},
      [](N n) {
        const Expr axes = n.op("broadcast_gradient_args", n.inputs());
        return Exprs{n.cast_like(axes[0], n.input(0)), n.cast_like(axes[1], n.input(0))};
      },
      {"r0", "r1"});

  table.add({"Concat"}, [](N n) { return n.concat(n.inputs(1), n.input(0)); });
  table.add({"ConcatV2"}, [](N n) { return n.concat(n.inputs(0, 1), n.last_input()); });
  table.add_several({"ConcatOffset"}, concat_offsets);
  table.add({"Pack"}, [](N n) {
    return n.op("stack", {Expr::list(n.inputs())}, {{"axis", n.integer("axis", 0)}});
  });
  table.add_several({"Unpack"}, [](N n) {
    const std::int64_t count = n.integer("num");
    return results_of(n.op("unstack", {n.input(0), count}, {{"axis", n.integer("axis", 0)}}),
                      count);
  });
  table.add_several({"Split"}, [](N n) {
    return split_along(n, n.input(1), n.integer("num_split"), n.input(0));
  });
  table.add_several({"SplitV"},
                    [](N n) { return split_along(n, n.input(0), n.input(1), n.input(2)); });

  table.add({"PadV2"}, [](N n) {
    return n.op("pad", {n.input(0), n.input(1), "CONSTANT", n.input(2)});
  });
  table.add({"MirrorPad"}, [](N n) {
    return n.op("pad", {n.input(0), n.input(1), n.text("mode")});
  });
  table.add({"MirrorPadGrad"}, mirror_pad_gradient);
  table.add({"SpaceToDepth"}, [](N n) { return move_blocks(n, true); });
  table.add({"DepthToSpace"}, [](N n) { return move_blocks(n, false); });
  table.add({"SpaceToBatch", "SpaceToBatchND"}, space_to_batch);
  table.add({"BatchToSpace", "BatchToSpaceND"}, batch_to_space);
}

}  // namespace tsrun::graphdef
