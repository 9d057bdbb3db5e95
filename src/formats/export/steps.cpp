#include "formats/export/steps.h"

#include "core/scoped_value.h"
#include "core/small_types.h"
#include "formats/export/constants.h"
#include "formats/export/formula.h"

namespace tsrun::exporting {
namespace {

/// Runtimes have few ops for small integers.
DType as_exported(DType dtype) { return is_small_integer(dtype) ? held_as(dtype) : dtype; }

Dims stretched_together(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (std::size_t i = 1; i <= b.size(); ++i)
    *(a.end() - i) = broadcast(*(a.end() - i), *(b.end() - i));
  return a;
}

}  // namespace

Refs Steps::write(const std::vector<ValueId>& values) {
  const std::vector<ValueId> missing = missing_for(values);
  for (std::size_t i = 0; i < missing.size(); ++i) {
    if (is_done(missing[i])) continue;
    on_behalf_of(missing[i], [&] { add_step(missing[i], std::span(missing).subspan(i + 1)); });
  }
  Refs refs;
  for (const ValueId id : values) on_behalf_of(id, [&] { refs.push_back(exact(id).ref); });
  return refs;
}

void Steps::keep_names() {
  // In an import, the parts of a node come before the whole, and share its name.
  std::map<std::string, const Origin*> last_inside;
  for (const Origin& origin : program_.origins) {
    if (!origin.inner.empty() && !origin.is_repeated) last_inside[origin.path()] = &origin;
  }
  for (const Origin& origin : program_.origins) {
    const auto inside = last_inside.find(origin.path());
    const bool is_whole =
        origin.is_whole || (inside != last_inside.end() && inside->second == &origin);
    if (!is_whole || origin.result < 0 || !is_done(origin.result)) continue;
    const Held& held = *held_[origin.result];
    const auto& [dtype, sizes] = program_[origin.result].type;
    const Ref ref = held.array.shape == sizes ? held.array.ref : held.exact;
    if (ref != absent && target_.net()[ref].dtype == dtype) target_.net().call(ref, origin.path());
  }
}

std::vector<ValueId> Steps::missing_for(const std::vector<ValueId>& values) const {
  return needs_.always(values, [&](ValueId id) { return is_done(id); });
}

void Steps::on_behalf_of(ValueId id, const std::function<void()>& action) {
  const Origin& origin = program_.origin_of(id);
  const ScopedValue step(id_, id);
  const ScopedValue name(target_.net().origin, origin.node);
  try {
    action();
  } catch (const Unsupported& unsupported) {
    throw refusal(origin, unsupported.cause).hint(unsupported.is_of_sizes ? writing_.advice : "");
  }
}

/// `later` are the steps that will follow it in the same scope.
void Steps::add_step(ValueId id, std::span<const ValueId> later) {
  if (const Tensor* value = needs_.folded(id))
    return hold(id, whole(target_.net().constant(is_small_integer(value->dtype()) ? widened(*value)
                                                                                  : *value)));
  if (forgotten_.contains(id)) count_repeated(1);
  if (is_speculating_ && may_fail(program_, program_[id]))
    throw Unsupported{"it may fail, and lies within more branches than the format can nest"};
  const Composite* composite = needs_.composite(id);
  hold(id, composite != nullptr ? add_composite(*composite) : add_primitive(later));
}

void Steps::hold(ValueId id, Held held) {
  held_[id] = std::move(held);
  done_.push_back(id);
}

Array Steps::exact(ValueId id) {
  Held& held = *held_[id];
  const Dims& wanted = program_[id].type.shape;
  Array array = held.lacks == Held::Lacks::Reshape ? arrays_.reshape(held.array, wanted)
                                                   : arrays_.broadcast(held.array, wanted);
  held.exact = array.ref;
  return array;
}

Array Steps::unstretched(ValueId id) {
  return held_[id]->lacks == Held::Lacks::Broadcast ? held_[id]->array : exact(id);
}

Array Steps::unshaped(ValueId id) {
  return held_[id]->lacks == Held::Lacks::Reshape ? held_[id]->array : exact(id);
}

/// An operand of a product, of which only the leading axes may be left to broadcast.
Array Steps::matrices(ValueId id) {
  const Array x = unstretched(id);
  const Dims& full = program_[id].type.shape;
  return x.shape.size() >= 2 && std::equal(full.end() - 2, full.end(), x.shape.end() - 2)
             ? x
             : exact(id);
}

Argument Steps::argument(const std::optional<Composite::Operand>& operand) {
  if (!operand) return {};
  const Array array = arrays_.reshape(unshaped(operand->storage), operand->shape);
  const auto& [dtype, stored] = program_[operand->storage].type;
  return {array, stored != operand->shape ? array : unstretched(operand->storage), dtype};
}

Steps::Held Steps::add_composite(const Composite& composite) {
  Arguments arguments;
  for (const std::optional<Composite::Operand>& operand : composite.operands)
    arguments.push_back(argument(operand));
  return {{target_.write(composite, arguments, arrays_), composite.shape}};
}

Steps::Held Steps::add_primitive(std::span<const ValueId> later) {
  const auto rules = Overloaded{
      [&](const prim::Input& p) {
        return whole(target_.convert(supply_(p, program_.origin_of(id_)),
                                     as_exported(program_[id_].type.dtype)));
      },
      [&](const prim::Size& p) { return whole(target_.convert(sizes_.scalar(p.value), p.dtype)); },
      [&](const prim::Iota&) { return Held{arrays_.positions(shape())}; },
      [&](const prim::Map& p) { return elementwise(p.function); },
      [&](const prim::Choose&) { return add_choice(later); },
      [&](const prim::Reshape&) { return Held{unshaped(input(0))}; },
      [&](const prim::Broadcast&) {
        return Held{unstretched(input(0)), Held::Lacks::Broadcast};
      },
      [&](const prim::Transpose& p) { return Held{arrays_.transpose(in(0), p.order)}; },
      [&](const prim::Slice& p) { return Held{arrays_.slice(in(0), p.window)}; },
      [&](const prim::Gather&) {
        const Array table = in(0);
        return Held{arrays_.gather(table, in(1))};
      },
      [&](const prim::Unfold& p) { return Held{arrays_.unfold(in(0), p.sliding)}; },
      [&](const prim::Fold& p) {
        return Held{arrays_.fold(unshaped(input(0)), p.sliding, shape())};
      },
      [&](const prim::Accumulate& p) { return whole(arrays_.accumulate(p.reduction, in(0))); },
      [&](const prim::Sort& p) { return whole(arrays_.sort(in(0).ref, p.count, p.descending)); },
      [&](const prim::Reduce& p) { return whole(arrays_.reduce(p.reduction, in(0), p.axes)); },
      [&](const prim::Host& p) -> Held {
        throw Unsupported{cat("tsrun cannot write ", p.label, " in this format"),
                          follows_from_sizes(program_, id_)};
      },
      [&](const prim::Trees&) -> Held { throw Unsupported{"the format has no decision trees"}; },
      [&](const prim::Group&) -> Held { throw Unsupported{"it has effects, and no value"}; },
      [&]<class P>(const P& p) -> Held {
        if constexpr (std::same_as<P, prim::Constant> || std::same_as<P, prim::Mark> ||
                      std::same_as<P, prim::Check> || std::same_as<P, prim::Placeholder>) {
          throw std::logic_error(cat("a formula has no ", P::name, " to write"));
        } else {
          return add(p);
        }
      }};
  return std::visit(rules, program_[id_].primitive);
}

Steps::Held Steps::elementwise(Scalar function) {
  Refs operands;
  Dims sizes;
  for (const ValueId id : program_[id_].inputs) {
    const Array operand = unstretched(id);
    operands.push_back(operand.ref);
    sizes = stretched_together(sizes, operand.shape);
  }
  const Ref result = function == Scalar::Cast
                         ? target_.cast(operands[0], as_exported(program_[id_].type.dtype))
                         : target_.map(function, operands);
  return {{result, sizes}, Held::Lacks::Broadcast};
}

Steps::Held Steps::add(const prim::Assemble& assemble) {
  const Window& inside = assemble.windows.back();
  const Array background = unstretched(input(0));
  const bool is_padding = assemble.windows.size() == 2 && background.shape.empty() &&
                          assemble.windows[0] == Window::whole(shape()) &&
                          inside.step == Ints(shape().size(), 1) &&
                          program_[id_].type.dtype != DType::String;
  if (is_padding) {
    Dims before;
    Dims after;
    for (std::size_t axis = 0; axis < shape().size(); ++axis) {
      // An empty piece may start past the end.
      before.push_back(min(inside.start[axis], shape()[axis]));
      after.push_back(shape()[axis] - before.back() - inside.size[axis]);
    }
    const std::array given = {in(1).ref, sizes_.vector(before), sizes_.vector(after)};
    return whole(target_.pad(given[0], given[1], given[2], background.ref));
  }
  std::vector<Array> pieces;
  pieces.reserve(assemble.windows.size());
  for (std::size_t i = 0; i < assemble.windows.size(); ++i) pieces.push_back(in(i));
  return {arrays_.assemble(pieces, assemble.windows, shape())};
}

Steps::Held Steps::add(const prim::Bind& bind) {
  const Array list = arrays_.reshape(unshaped(input(0)), {std::ssize(bind.binds)});
  for (std::int64_t i = 0; const Symbol* symbol : bind.binds) {
    sizes_.bind(symbol,
                bind.binds.size() == 1 ? list.ref : arrays_.slice(list, {{i}, {1}, {1}}).ref);
    ++i;
  }
  return {};
}

Arguments Steps::parts_of(const std::optional<NarrowSource>& source) {
  if (!source) return {};
  Arguments parts;
  for (const std::optional<Composite::Operand>& part :
       {std::optional(source->codes), source->scale, source->zero}) {
    if (part && !is_done(part->storage)) {
      if (needs_.folded(part->storage) == nullptr) return {};
      add_step(part->storage, {});
    }
    parts.push_back(argument(part));
  }
  return parts;
}

std::optional<Ref> Steps::quantized_product(const prim::MatMul& product) {
  const std::optional<NarrowSource> right = find_narrow_source(program_, input(1));
  Arguments b = parts_of(right);
  if (b.empty() || b[0].shape.size() != 2 || surely(equals(element_count(shape()), 0)))
    return std::nullopt;
  std::int64_t depth_axis = 0;
  for (const ValueId step : right->steps) {
    const bool transposes =
        program_[step].as<prim::Transpose>() != nullptr && program_[step].type.rank() == 2;
    if (!transposes && !repeats_matrices(program_, program_[step])) return std::nullopt;
    depth_axis ^= transposes ? 1 : 0;
  }
  if (right->kind == NarrowSource::Kind::Centred) {
    const std::optional<NarrowSource> left = find_narrow_source(program_, input(0));
    const Arguments a =
        left && left->steps.empty() && depth_axis == 0 ? parts_of(left) : Arguments();
    return a.empty() ? std::nullopt : target_.integer_matmul(a, b);
  }
  if (right->blocks.size == 0 || right->blocks.axis != depth_axis) return std::nullopt;
  for (Argument& part : b) {
    if (depth_axis == 0 && part.unstretched.shape.size() == 2)
      part.unstretched = arrays_.transpose(part.unstretched, {1, 0});
  }
  return target_.block_matmul(in(0).ref, b, right->blocks.size, product.may_round_left);
}

Steps::Held Steps::add(const prim::MatMul& product) {
  if (const std::optional<Ref> result = quantized_product(product)) return whole(*result);
  const Array a = matrices(input(0));
  const Array b = matrices(input(1));
  Dims sizes = stretched_together({a.shape.begin(), a.shape.end() - 2},
                                  {b.shape.begin(), b.shape.end() - 2});
  const Ref result = target_.matmul(a.ref, b.ref, !sizes.empty());
  sizes.insert(sizes.end(), {*(a.shape.end() - 2), b.shape.back()});
  return {{result, sizes}, Held::Lacks::Broadcast};
}

Steps::Held Steps::add(const prim::Scatter& scatter) {
  // One at a time, so that the nodes come in the same order with every compiler.
  const std::array given = {in(0), in(1), in(2)};
  return {arrays_.scatter(given[0], given[1], given[2], scatter.combine)};
}

}  // namespace tsrun::exporting
