#pragma once

#include "formats/export/target.h"

namespace tsrun::exporting {

/// The ops of ONNX's opset 18, in the dtypes that ONNX Runtime has them for. Quantisation may need
/// more.
class OnnxTarget : public Target {
 public:
  using Target::Target;

  // target.cpp
  Ref size_of(Ref x, std::int64_t axis) override;
  Ref iota(Ref count) override;
  Ref broadcast(Ref x, Ref shape) override;
  Ref slice(Ref x, Ref starts, Ref ends, const Ints& steps) override;
  Ref concat(const Refs& pieces, std::int64_t axis) override;
  Ref pad(Ref x, Ref before, Ref after, Ref background) override;
  Ref gather(Ref table, Ref indices, std::int64_t axis) override;
  Ref scatter(Ref table, Ref rows, Ref updates, std::optional<Reduction> combine) override;
  Ref reduce(Reduction reduction, Ref x, const Ints& axes) override;
  std::optional<Ref> accumulate(Reduction reduction, Ref x) override;
  Ref sort(Ref x, Ref count, bool descending) override;
  Ref matmul(Ref a, Ref b, bool has_batch) override;
  Refs branch(Ref flag, const Branch& yes, const Branch& no) override;
  bool can_branch() const override;
  bool has_loops() const override { return true; }
  Refs loop(std::optional<Ref> trips, const Refs& initial, const Body& body) override;

  // target_composites.cpp
  bool has(const Program& program, ValueId value) const override;
  Ref write(const Composite& composite, const Arguments& in, Arrays& arrays) override;

  // target_quantized.cpp
  std::optional<Ref> integer_matmul(const Arguments& a, const Arguments& b) override;
  std::optional<Ref> block_matmul(Ref a, const Arguments& weights, std::int64_t block,
                                  bool may_round_left) override;

  // target_tabular.cpp
  void add_labels(Net::Output& output, const Labels& labels) override;

 private:
  Ref cast_op(Ref x, DType to) override;
  Ref reshape_op(Ref x, Ref shape) override;
  Ref transpose_op(Ref x, const Ints& order) override;
  std::optional<Ref> map_op(Scalar function, const Refs& in) override;
  Ref shift(const std::string& direction, Ref x, Ref count);
  Scope close_subgraph(const Refs& results);
  std::vector<DType> dtypes_of(const Refs& values) const;

  Ref slide(const std::string& name, Refs inputs, const Sliding& sliding, Attributes attributes);
  Ref convolve(const composite::Convolution& convolution, const Arguments& in, Arrays& arrays);
  Ref deconvolve(const composite::TransposedConvolution& convolution, const Arguments& in,
                 Arrays& arrays);
  Ref pool(const composite::Pooling& pooling, Ref x, Arrays& arrays);
  Ref normalize(const composite::Norm& norm, const Arguments& in, Arrays& arrays);
  Refs recur(const composite::Recurrence& recurrence, const Arguments& in, Arrays& arrays);
  Ref resize(const composite::Resize& resizing, Array x, Arrays& arrays);
  Array resize_planes(const composite::Resize& resizing, const Array& x, Arrays& arrays);
  std::optional<Ref> with_bias(Ref convolution, Ref addend);

  static bool can_quantize(const Program& program, ValueId value);
  Ref quantize(const composite::Quantize& quantization, const Arguments& in, Arrays& arrays);
  Ref dequantize(const composite::Dequantize& quantization, const Arguments& in, Arrays& arrays);
  std::optional<Ref> in_own_dtype(const Array& codes, DType own);

  Ref tabular(const composite::TreeEnsemble& ensemble, const Composite& note, const Array& x,
              Arrays& arrays);
  Ref tabular(const composite::PairwiseCoupling& coupling, const Composite& note, const Array& x,
              Arrays& arrays);
  Ref tabular(const composite::Lookup& lookup, const Composite& note, const Array& x,
              Arrays& arrays);
  Ref tabular(const composite::LetterCase& change, const Composite& note, const Array& x,
              Arrays& arrays);
  Ref tabular(const composite::FullMatch& match, const Composite& note, const Array& x,
              Arrays& arrays);
  Ref tabular(const composite::TextPieces& pieces, const Composite& note, const Array& x,
              Arrays& arrays);
  Ref tabular(const composite::NGramCounts& grams, const Composite& note, const Array& x,
              Arrays& arrays);

  std::map<Ref, Dim> filter_counts_;  ///< Of each Conv without a bias.
};

}  // namespace tsrun::exporting
