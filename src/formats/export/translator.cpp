#include "formats/export/translator.h"

#include "formats/export/constants.h"
#include "formats/export/flatten.h"
#include "formats/export/window_patterns.h"

namespace tsrun::exporting {
namespace {

/// A value as it is held. Broadcasts and reshapes are put off, since many are never needed.
struct Held {
  enum class Lacks : std::uint8_t { Reshape, Broadcast };

  Array array;
  Lacks lacks = Lacks::Reshape;
};

Sizes broadcast_sizes(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (std::size_t i = 1; i <= b.size(); ++i) {
    if (*(a.end() - i) == 1) *(a.end() - i) = *(b.end() - i);
  }
  return a;
}

class Translator {
 public:
  Translator(const Trials& trials, Target& target)
      : trials_(trials), target_(target), net_(target.net()), held_(trials.program().size()) {}

  void run() {
    add_inputs();
    const std::vector<bool> is_needed = plan();
    for (ValueId id = 0; id < trials_.program().size(); ++id) {
      if (is_needed[id]) on_behalf_of(id, [&] { add_step(id); });
    }
    for (std::size_t i = 0; const ValueId id : trials_.program().outputs) {
      on_behalf_of(id, [&] {
        net_.outputs.push_back({trials_.outputs[i++], exact(id).ref, declared(id)});
      });
    }
  }

 private:
  void add_inputs() {
    for (const Feed& feed : trials_.feeds) {
      net_.origin = feed.name;
      inputs_.push_back(feed.is_needed ? net_.input(feed.name, feed.type, feed.fallback) : -1);
      if (!feed.is_needed) continue;
      sizes_.learn(inputs_.back(), feed.shape);
      for (std::size_t axis = 0; axis < feed.shape.size(); ++axis)
        dimension_names_.emplace(feed.shape[axis], (*feed.type.shape)[axis].name);
    }
  }

  /// Folds constants and finds windows. Gives the values that are still needed after that.
  std::vector<bool> plan() {
    const Program& program = trials_.program();
    const std::vector<bool> is_foldable = find_foldable(trials_);
    std::vector<bool> is_needed(program.size());
    std::vector<ValueId> computed;
    for (const ValueId output : program.outputs) is_needed[output] = true;
    for (ValueId id = program.size(); id-- > 0;) {
      if (!is_needed[id]) continue;
      if (is_foldable[id]) {
        if (!program[id].is_given()) computed.push_back(id);
      } else if (auto match = match_windows(trials_, id); match && target_.has(match->op)) {
        is_needed[match->input] = is_needed[match->filter.value_or(match->input)] = true;
        windows_.emplace(id, std::move(*match));
      } else {
        for (const ValueId input : program[id].inputs) is_needed[input] = true;
        if (const auto padding = match_padding(trials_, id)) is_needed[padding->background] = true;
      }
    }
    for (std::size_t i = 0; Tensor & value : compute(program, computed))
      folded_.emplace(computed[i++], std::move(value));
    return is_needed;
  }

  void on_behalf_of(ValueId id, const std::function<void()>& action) {
    const Origin& origin = trials_.program().origin_of(id);
    net_.origin = origin.node;
    try {
      action();
    } catch (const NoFormula&) {
      throw refusal(origin, "it depends on an open dimension in a way that cannot be written")
          .hint(trials_.advice);
    } catch (const Error& error) {
      throw refusal(origin, error.message());
    }
  }

  DeclaredType declared(ValueId id) {
    std::vector<Dimension> axes;
    for (const Size& size : trials_.shape(id))
      axes.push_back(size.is_fixed() ? Dimension{size[0]} : Dimension{{}, dimension_names_[size]});
    return {trials_[id].type.dtype, axes};
  }

  /// With just the shape that the program gives it.
  Array exact(ValueId id) {
    const auto& [array, lacks] = held_[id];
    const Sizes shape = trials_.shape(id);
    return lacks == Held::Lacks::Reshape ? arrays_.reshape(array, shape)
                                         : arrays_.broadcast(array, shape);
  }
  /// For an op that broadcasts it.
  Array unstretched(ValueId id) {
    return held_[id].lacks == Held::Lacks::Broadcast ? held_[id].array : exact(id);
  }
  /// For one that reshapes it.
  Array unshaped(ValueId id) {
    return held_[id].lacks == Held::Lacks::Reshape ? held_[id].array : exact(id);
  }

  void add_step(ValueId id) {
    id_ = id;
    if (const auto value = folded_.find(id); value != folded_.end()) {
      held_[id] = whole(net_.constant(value->second));
    } else if (const auto match = windows_.find(id); match != windows_.end()) {
      held_[id] = slide(match->second);
    } else {
      held_[id] =
          std::visit([&](const auto& primitive) { return add(primitive); }, trials_[id].primitive);
    }
    sizes_.learn(held_[id].array.ref, held_[id].array.shape);
  }

  // The rest is about the step `id_`.
  ValueId input(std::size_t index) const { return trials_[id_].inputs[index]; }
  Array in(std::size_t index) { return exact(input(index)); }
  Sizes shape() const { return trials_.shape(id_); }
  Held whole(Ref ref) const { return {{ref, shape()}}; }

  Held slide(const WindowMatch& match) {
    const WindowOp& op = match.op;
    std::optional<Ref> filter;
    if (match.filter) {
      const Array given = match.is_by_group ? arrays_.transpose(exact(*match.filter), {1, 0, 2})
                                            : unshaped(*match.filter);
      filter = target_.convert(arrays_.reshape(given, sizes_of(op.filter)).ref, op.dtype);
    }
    const Ref x = target_.convert(exact(match.input).ref, op.dtype);
    Array result{target_.slide(op, x, filter), match.shape};
    sizes_.learn(result.ref, result.shape);
    if (op.kind == WindowOp::Kind::Sum) {
      // The formats have only the mean.
      const auto taps = static_cast<double>(element_count(op.geometry.sliding.size));
      result.ref = target_.map(Scalar::Multiply, {result.ref, target_.number(x, taps)});
    }
    if (!match.is_by_group) return {result};
    const Sizes groups = shape();
    return {
        arrays_.transpose(arrays_.reshape(result, {groups[1], groups[0], groups[2]}), {1, 0, 2})};
  }

  Held elementwise(Scalar function) {
    std::vector<Ref> operands;
    Sizes sizes;
    for (const ValueId id : trials_[id_].inputs) {
      const Array operand = unstretched(id);
      operands.push_back(operand.ref);
      sizes = broadcast_sizes(sizes, operand.shape);
    }
    const Ref result = function == Scalar::Cast ? target_.cast(operands[0], trials_[id_].type.dtype)
                                                : target_.map(function, operands);
    return {{result, sizes}, Held::Lacks::Broadcast};
  }

  Held add(const prim::Input& feed) { return whole(inputs_[feed.index]); }

  Held add(const prim::Constant&) {
    if (const Tensor* value = trials_.constant(id_)) return whole(net_.constant(*value));
    return {varying_constant(trials_, id_, target_, sizes_), Held::Lacks::Broadcast};
  }

  Held add(const prim::Iota&) { return {arrays_.positions(shape())}; }
  Held add(const prim::Map& map) { return elementwise(map.function); }
  Held add(const prim::Choose&) { return elementwise(Scalar::Select); }
  Held add(const prim::Reshape&) { return {unshaped(input(0))}; }
  Held add(const prim::Broadcast&) { return {unstretched(input(0)), Held::Lacks::Broadcast}; }
  Held add(const prim::Transpose& p) { return {arrays_.transpose(in(0), p.order)}; }

  Held add(const prim::Slice&) {
    const Array x = in(0);
    const Box box = trials_.box(id_);
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      // As x[:5] does, it gives less on a short axis, and no trial has shown what follows from
      // that.
      const Size& size = box.size[axis];
      if (trials_.works_at_size_one && !x.shape[axis].is_fixed() && size.is_fixed() && size[0] > 1)
        throw NoFormula();
    }
    return {arrays_.slice(x, box)};
  }

  Held add(const prim::Assemble& p) {
    if (const auto padding = match_padding(trials_, id_)) {
      return whole(target_.pad(in(1).ref, sizes_.vector(padding->before),
                               sizes_.vector(padding->after), exact(padding->background).ref));
    }
    std::vector<Array> pieces;
    std::vector<Box> boxes;
    for (std::size_t i = 0; i < p.windows.size(); ++i) {
      pieces.push_back(in(i));
      boxes.push_back(trials_.box(id_, i));
    }
    return {arrays_.assemble(pieces, boxes, shape())};
  }

  Held add(const prim::Gather&) { return {arrays_.gather(in(0), in(1))}; }
  Held add(const prim::Scatter& p) {
    // One at a time, so that the nodes come in the same order with every compiler.
    const std::array given = {in(0), in(1), in(2)};
    return {arrays_.scatter(given[0], given[1], given[2], p.combine)};
  }
  Held add(const prim::Unfold& p) { return {arrays_.unfold(in(0), p.sliding)}; }
  Held add(const prim::Fold& p) { return {arrays_.fold(unshaped(input(0)), p.sliding, shape())}; }
  Held add(const prim::Accumulate& p) { return whole(arrays_.accumulate(p.reduction, in(0))); }
  Held add(const prim::Sort& p) { return whole(arrays_.sort(in(0).ref, shape()[1], p.descending)); }
  Held add(const prim::Reduce& p) { return whole(arrays_.reduce(p.reduction, in(0), p.axes)); }

  Held add(const prim::MatMul&) {
    const Array a = matrices(input(0));
    const Array b = matrices(input(1));
    Sizes sizes =
        broadcast_sizes({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
    const Ref result = target_.matmul(a.ref, b.ref, !sizes.empty());
    sizes.insert(sizes.end(), {*(a.shape.end() - 2), b.shape.back()});
    return {{result, sizes}, Held::Lacks::Broadcast};
  }

  /// An operand of a product, of which only the leading axes may be left to broadcast.
  Array matrices(ValueId id) {
    const Array x = unstretched(id);
    const Sizes full = trials_.shape(id);
    return x.shape.size() >= 2 && std::equal(full.end() - 2, full.end(), x.shape.end() - 2)
               ? x
               : exact(id);
  }

  static Held add(const prim::Host& host) { throw Error("the format has no op for ", host.label); }

  template <class Primitive>
  static Held add(const Primitive&) {
    throw Error("it has effects, and no value");
  }

  const Trials& trials_;
  Target& target_;
  Net& net_;
  SizeFormulas sizes_{target_};
  Arrays arrays_{target_, sizes_};
  std::vector<Ref> inputs_;
  std::map<Size, std::string> dimension_names_;
  std::map<ValueId, Tensor> folded_;
  std::map<ValueId, WindowMatch> windows_;
  std::vector<Held> held_;
  ValueId id_ = -1;
};

}  // namespace

void translate(const Trials& trials, Target& target) { Translator(trials, target).run(); }

}  // namespace tsrun::exporting
