#pragma once

#include "formats/export/net.h"
#include "ir/composites.h"

namespace tsrun::exporting {

class Arrays;

using Refs = std::vector<Ref>;

/// Thrown for what a format cannot do.
struct Unsupported {
  std::string cause;
  bool is_of_sizes = false;  ///< It could, if no dimension were open.
};

/// A value of the exported graph, with its shape.
struct Array {
  Ref ref = absent;
  Dims shape;
};

/// An operand of a composite. Its ref is absent if it is.
struct Argument : Array {
  Array unstretched;             ///< What broadcasts to it.
  DType dtype = DType::Float32;  ///< In the program. The ref of a small integer has the dtype that
                                 ///< it is held as.
};

using Arguments = std::vector<Argument>;

/// What one trip of a loop gives.
struct TripRefs {
  Refs carried;
  Refs rows;
  std::optional<Ref> goes_on;
};

/// The ops of one format, under the names and with the meaning that tsrun gives them. Shapes and
/// positions are int64 vectors.
class Target {
 public:
  explicit Target(Net& net) : net_(net) {}
  virtual ~Target() = default;

  Net& net() const { return net_; }
  DType dtype(Ref x) const { return net_[x].dtype; }
  Ref integers(const Ints& numbers);
  Ref integer(std::int64_t number) { return net_.constant(Tensor::scalar(number)); }
  /// A scalar of the dtype of `like`.
  Ref number(Ref like, double value);

  // target.cpp
  /// Only for values that `to` can hold, or between integers.
  Ref convert(Ref x, DType to);
  Ref reshape(Ref x, Ref shape);
  Ref transpose(Ref x, Ints order);

  // target_maps.cpp
  Ref cast(Ref x, DType to);
  /// The operands broadcast.
  Ref map(Scalar function, std::vector<Ref> in);
  Ref select(Ref condition, Ref a, Ref b) { return map(Scalar::Select, {condition, a, b}); }
  /// For integers of which neither is negative, nor the divisor 0.
  Ref divide_naturals(Ref a, Ref b) { return *map_op(Scalar::Divide, {a, b}); }
  Ref is_nan(Ref x) { return map(Scalar::NotEqual, {x, x}); }
  /// The dtype in which runtimes have arithmetic for `narrow`.
  static DType widened(DType narrow);
  Ref widen(Ref x) { return convert(x, widened(dtype(x))); }

  /// A vector of one element.
  virtual Ref size_of(Ref x, std::int64_t axis) = 0;
  /// Up to a scalar.
  virtual Ref iota(Ref count) = 0;
  virtual Ref broadcast(Ref x, Ref shape) = 0;
  virtual Ref slice(Ref x, Ref starts, Ref ends, const Ints& steps) = 0;
  virtual Ref concat(const std::vector<Ref>& pieces, std::int64_t axis) = 0;
  virtual Ref pad(Ref x, Ref before, Ref after, Ref background) = 0;
  virtual Ref gather(Ref table, Ref indices, std::int64_t axis) = 0;
  /// Into the rows of a matrix; `rows` is a column.
  virtual Ref scatter(Ref table, Ref rows, Ref updates, std::optional<Reduction> combine) = 0;
  /// A position is along one axis, and of values that are not NaN.
  virtual Ref reduce(Reduction reduction, Ref x, const Ints& axes) = 0;
  /// Along axis 1, if the format has it.
  virtual std::optional<Ref> accumulate(Reduction reduction, Ref x) = 0;
  /// See prim::Sort, but for NaN. `count` is a vector of one element.
  virtual Ref sort(Ref x, Ref count, bool descending) = 0;
  /// The leading axes broadcast.
  virtual Ref matmul(Ref a, Ref b, bool has_batch) = 0;

  /// The products that a format may have for quantised operands. Each is the codes, the scale and
  /// the zero point. Those of `weights` are [columns, depth], in blocks along the depth.
  virtual std::optional<Ref> integer_matmul(const Arguments& /*a*/, const Arguments& /*b*/) {
    return std::nullopt;
  }
  virtual std::optional<Ref> block_matmul(Ref /*a*/, const Arguments& /*weights*/,
                                          std::int64_t /*block*/, bool /*may_round_left*/) {
    return std::nullopt;
  }

  /// Whether it has an op for the composite that a value is a result of.
  virtual bool has(const Program& program, ValueId value) const = 0;
  /// The result has the composite's shape.
  virtual Ref write(const Composite& composite, const Arguments& in, Arrays& arrays) = 0;

  /// Gives an output its labels, if the format has a way to.
  virtual void add_labels(Net::Output& /*output*/, const Labels& /*labels*/) {}

  using Branch = std::function<Refs()>;
  /// The results of one of the two, of which the other does not run.
  virtual Refs branch(Ref flag, const Branch& yes, const Branch& no) = 0;
  /// Whether one more branch may be opened within those that are open.
  virtual bool can_branch() const = 0;

  using Body = std::function<TripRefs(Ref iteration, const Refs& carried)>;
  virtual bool has_loops() const = 0;
  /// The last carried values, and then the stacked rows. Without `trips` it makes one trip, and
  /// more for as long as the body says so.
  virtual Refs loop(std::optional<Ref> trips, const Refs& initial, const Body& body) = 0;

 protected:
  /// Its dtype is that of the first input, unless it is given.
  Ref op(std::string name, std::vector<Ref> inputs, Attributes attributes = {},
         std::optional<DType> result = {});
  /// The results, of those dtypes, of an op that may have several.
  Refs op_with_results(std::string name, Refs inputs, Attributes attributes,
                       const std::vector<DType>& results);

  virtual Ref cast_op(Ref x, DType to) = 0;
  virtual Ref reshape_op(Ref x, Ref shape) = 0;
  virtual Ref transpose_op(Ref x, const Ints& order) = 0;
  /// Empty if the format has no op for it. The operands are of dtypes that widened() gives, or
  /// bools for logic.
  virtual std::optional<Ref> map_op(Scalar function, const std::vector<Ref>& in) = 0;

 private:
  Ref wide_map(Scalar function, const std::vector<Ref>& in);
  Ref formula(Scalar function, Ref a, Ref b);
  Ref divide_integers(Scalar function, Ref a, Ref b);
  Ref arctangent(Ref y, Ref x);

  Net& net_;
  std::map<Ref, std::pair<Ref, Ints>> transposes_;  ///< What each is of, and its order.
};

}  // namespace tsrun::exporting
