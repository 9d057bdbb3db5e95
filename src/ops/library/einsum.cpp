// einsum contracts its operands from left to right, each pair as one batched matrix product.

#include <map>

#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

/// A letter's code; or, for the axes under an ellipsis, -1 for the last and so on.
using Labels = Ints;

struct Labelled {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, std::int64_t label) { return std::ranges::count(labels, label) > 0; }

/// `spare` is the number of axes under the ellipsis, if there is one.
Labels read_labels(std::string_view term, std::int64_t spare) {
  Labels labels;
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i).starts_with("...") && term.find('.') == i) {
      labels = joined(labels, axis_range(-spare, 0));
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(term[i]);
    } else {
      throw Error("an einsum term is made of letters and at most one ..., not '", term, "'");
    }
  }
  return labels;
}

/// Takes the diagonal wherever a label stands twice.
Labelled without_repeats(Labelled x) {
  for (std::int64_t axis = 0; axis < std::ssize(x.labels);) {
    const std::int64_t twin =
        std::find(x.labels.begin() + axis + 1, x.labels.end(), x.labels[axis]) - x.labels.begin();
    if (twin == std::ssize(x.labels)) {
      ++axis;
      continue;
    }
    Builder& builder = x.value.builder();
    Dim size = x.value.size(axis);
    if (builder.is_at_hand(equals(size, 0))) size = builder.fix(size);
    if (!builder.require(equals(size, x.value.size(twin))))
      throw Error("a diagonal of ", x.value.shape(), " needs equal axes, but sizes ", size, " and ",
                  x.value.size(twin), " differ")
          .as_misfit();
    const Value adjacent = move_axis(x.value, twin, axis + 1);
    Dims merged = adjacent.shape();
    merged.erase(merged.begin() + axis);
    merged[axis] = size * size;
    const Value square = reshape(adjacent, merged);
    x.value = size.is_fixed() ? slice_axis(square, axis, 0, size, size.fixed() + 1)
                              : gather(square, iota(builder, size) * (size + 1), axis);
    x.labels.erase(x.labels.begin() + twin);
  }
  return x;
}

/// Sums over the labels that are not `wanted`, and puts the others in that order.
Labelled keep(const Labelled& x, const Labels& wanted) {
  Ints summed;
  Labels left;
  for (std::int64_t axis = 0; axis < std::ssize(x.labels); ++axis) {
    has(wanted, x.labels[axis]) ? left.push_back(x.labels[axis]) : summed.push_back(axis);
  }
  Labelled result;
  Ints order;
  for (const std::int64_t label : wanted) {
    if (!has(left, label) || has(result.labels, label)) continue;
    order.push_back(std::ranges::find(left, label) - left.begin());
    result.labels.push_back(label);
  }
  result.value = transpose(sum(x.value, summed), order);
  return result;
}

class Contraction {
 public:
  void add(Value value, const std::string& term) {
    const auto letters = static_cast<std::int64_t>(read_labels(term, 0).size());
    const Labels labels = read_labels(term, std::max<std::int64_t>(value.rank() - letters, 0));
    if (std::ssize(labels) != value.rank())
      throw Error("the einsum term '", term, "' does not suit the shape ", value.shape());
    spare_ = std::max(spare_, value.rank() - letters);
    for (std::int64_t axis = 0; axis < value.rank(); ++axis) {
      Dim& size = sizes_.try_emplace(labels[axis], 1).first->second;
      const std::optional<Dim> both = broadcast_sizes(value.builder(), size, value.size(axis));
      if (!both) {
        throw Error("in the einsum term '", term, "' of ", value.shape(), ", sizes ", size, " and ",
                    value.size(axis), " of one label differ")
            .as_misfit();
      }
      size = *both;
      ++uses_[labels[axis]];
    }
    operands_.push_back(without_repeats({value, labels}));
  }

  /// Without a term: the axes under the ellipsis, then the letters that stand once, in order.
  Labels result_labels(const std::optional<std::string>& term) const {
    Labels labels = read_labels(term.value_or("..."), spare_);
    for (const auto& [label, uses] : uses_) {
      if (!term && label > 0 && uses == 1) labels.push_back(label);
    }
    for (const std::int64_t label : labels) {
      if (sizes_.contains(label) && std::ranges::count(labels, label) == 1) continue;
      throw Error("the result's label '", static_cast<char>(label),
                  "' must stand once there, and in some operand");
    }
    return labels;
  }

  Value run(const Labels& result) const {
    Labelled total = operands_[0];
    for (std::size_t next = 1; next < operands_.size(); ++next) {
      Labels later = result;
      for (const Labelled& operand : std::span(operands_).subspan(next + 1))
        later = joined(later, operand.labels);
      total = contract(total, operands_[next], later);
    }
    return keep(total, result).value;
  }

 private:
  Dims shape_of(const Labels& labels) const {
    Dims shape;
    for (const std::int64_t label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  Value as_matrices(const Labelled& x, const Labels& batch, const Labels& rows,
                    const Labels& columns) const {
    const Labels all = joined(joined(batch, rows), columns);
    const Value full = broadcast_to(keep(x, all).value, shape_of(all));
    return reshape(full, joined(shape_of(batch),
                                {element_count(shape_of(rows)), element_count(shape_of(columns))}));
  }

  Labelled contract(const Labelled& a, const Labelled& b, const Labels& later) const {
    Labels batch;
    Labels inner;
    Labels rows;
    Labels columns;
    for (const std::int64_t label : a.labels) {
      if (has(b.labels, label)) (has(later, label) ? batch : inner).push_back(label);
      if (!has(b.labels, label) && has(later, label)) rows.push_back(label);
    }
    for (const std::int64_t label : b.labels) {
      if (!has(a.labels, label) && has(later, label)) columns.push_back(label);
    }
    const Value left = as_matrices(a, batch, rows, inner);
    const Value right = as_matrices(b, batch, inner, columns);
    const Labels labels = joined(joined(batch, rows), columns);
    return {reshape(inner.empty() ? left * right : matmul(left, right), shape_of(labels)), labels};
  }

  std::vector<Labelled> operands_;
  std::map<std::int64_t, Dim> sizes_;
  std::map<std::int64_t, int> uses_;
  std::int64_t spare_ = 0;
};

Datum einsum(Call& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::vector<std::string> terms = split(equation.substr(0, arrow), ',');
  const Datum& given = call.datum("inputs");
  const bool is_one = !given.is(Datum::Kind::List) || (terms.size() == 1 && as_literal(given));
  const std::vector<Value> inputs =
      is_one ? std::vector{call.tensor("inputs")} : call.tensors("inputs");
  if (inputs.size() != terms.size())
    throw call.error("equation", "has ", counted(std::ssize(terms), "term"), " for ",
                     counted(std::ssize(inputs), "input"));
  Contraction contraction;
  for (std::size_t i = 0; i < inputs.size(); ++i) contraction.add(widen(inputs[i]), terms[i]);
  const auto result =
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2));
  return narrow_like(contraction.run(contraction.result_labels(result)), inputs[0]);
}

}  // namespace

void add_einsum_ops(Registry& ops) {
  ops.add(
      {.name = "einsum",
       .doc = "Multiplies the inputs and sums over axes as an equation such as \"bij,bjk->bik\" "
              "says, by NumPy's rules. The inputs are combined from left to right.",
       .params = {text("equation"), tensors("inputs", dtypes::numbers)},
       .lower = einsum},
      {R"(einsum("ij,j->i", [[[1, 2], [3, 4]], [1, 10]]))", "[21, 43]"});
}

}  // namespace tsrun
