#include "formats/onnx/signatures.h"

#include <charconv>

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

/// Each text is a list of words. One that holds only in some opsets says which: `a:7` from 7 on,
/// `a:-6` up to 6, and `a:2-10` in between.
struct Signature {
  std::string_view ops;
  int since;
  std::string_view most_inputs;
  std::string_view attributes;
};

// LayerNormalization and ThresholdedRelu stand in real files from before the standard had them.
constexpr auto signatures = std::to_array<Signature>({
    {"Abs Ceil Exp Floor GlobalAveragePool GlobalMaxPool Identity Log Neg Not Reciprocal Relu "
     "Sigmoid Size Softplus Softsign Sqrt Tanh",
     1, "1", ""},
    {"Acos Asin Atan Cos Sin Tan", 7, "1", ""},
    {"Acosh Asinh Atanh Cosh Erf IsNaN NonZero Sign Sinh", 9, "1", ""},
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", 1, "2", "axis:-6 broadcast:-6"},
    {"AffineGrid", 20, "2", "align_corners"},
    {"ArgMax ArgMin", 1, "1", "axis keepdims select_last_index:12"},
    {"Attention", 23, "6:-23 7:24",
     "is_causal kv_num_heads left_window_size:25 q_num_heads qk_matmul_output_mode "
     "right_window_size:25 scale softcap softmax_precision"},
    {"AveragePool", 1, "1",
     "auto_pad ceil_mode:10 count_include_pad:7 dilations:19 kernel_shape pads strides"},
    {"BatchNormalization", 1, "5", "epsilon is_test:-6 momentum spatial:-8 training_mode:14"},
    {"Bernoulli", 15, "1", "dtype seed"},
    {"BitCast", 26, "1", "to"},
    {"BitShift", 11, "2", "direction"},
    {"BitwiseAnd BitwiseOr BitwiseXor", 18, "2", ""},
    {"BitwiseNot Mish", 18, "1", ""},
    {"BlackmanWindow HannWindow", 17, "1", "output_datatype periodic"},
    {"Cast", 1, "1", "round_mode:24 saturate:19 to"},
    {"CastLike", 15, "2", "round_mode:24 saturate:19"},
    {"CausalConvWithState", 27, "4", "activation dilation:29"},
    {"Celu", 12, "1", "alpha"},
    {"CenterCropPad", 18, "2", "axes"},
    {"Clip", 1, "1:-10 3:11", "max:-10 min:-10"},
    {"Col2Im", 18, "3", "dilations pads strides"},
    {"Compress", 9, "2", "axis"},
    {"Concat", 1, "any", "axis"},
    {"ConcatFromSequence", 11, "1", "axis new_axis"},
    {"Constant", 1, "0",
     "sparse_value:11 value value_float:12 value_floats:12 value_int:12 value_ints:12 "
     "value_string:12 value_strings:12"},
    {"ConstantOfShape", 9, "1", "value"},
    {"Conv", 1, "3", "auto_pad dilations group kernel_shape pads strides"},
    {"ConvInteger", 10, "4", "auto_pad dilations group kernel_shape pads strides"},
    {"ConvTranspose", 1, "3",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"CumProd", 26, "2", "exclusive reverse"},
    {"CumSum", 11, "2", "exclusive reverse"},
    {"DFT", 17, "2:-19 3:20", "axis:-19 inverse onesided"},
    {"DeformConv", 19, "5", "dilations group kernel_shape offset_group pads strides"},
    {"DepthToSpace", 1, "1", "blocksize mode:11"},
    {"DequantizeLinear", 10, "3", "axis:13 block_size:21 output_dtype:23"},
    {"DequantizePacked", 29, "1", "format output_dtype shape"},
    {"Det DynamicQuantizeLinear Round SequenceLength", 11, "1", ""},
    {"Dropout", 1, "1:-11 3:12", "is_test:-6 ratio:-11 seed:12"},
    {"Einsum", 12, "any", "equation"},
    {"Elu LeakyRelu ThresholdedRelu", 1, "1", "alpha"},
    {"Expand", 8, "2", ""},
    {"Expm1 Log1p", 29, "1", ""},
    {"EyeLike", 9, "1", "dtype k"},
    {"Flatten Hardmax LogSoftmax Softmax", 1, "1", "axis"},
    {"GRU", 1, "6",
     "activation_alpha activation_beta activations clip direction hidden_size layout:14 "
     "linear_before_reset:3 output_sequence:-6"},
    {"Gather", 1, "2", "axis"},
    {"GatherElements", 11, "2", "axis"},
    {"GatherND", 11, "2", "batch_dims:12"},
    {"GeGLU", 29, "2", "approximate"},
    {"Gelu", 20, "1", "approximate"},
    {"Gemm", 1, "3", "alpha beta broadcast:-6 transA transB"},
    {"GlobalLpPool", 1, "1", "p"},
    {"GreaterOrEqual LessOrEqual", 12, "2", ""},
    {"GridSample", 16, "2", "align_corners mode padding_mode"},
    {"GroupNormalization", 18, "3", "epsilon num_groups stash_type:21"},
    {"GroupedMatMul", 29, "4", "transB"},
    {"HammingWindow", 17, "1", "alpha:29 beta:29 output_datatype periodic"},
    {"HardSigmoid", 1, "1", "alpha beta"},
    {"HardSwish", 14, "1", ""},
    {"If", 1, "1", "else_branch then_branch"},
    {"ImageDecoder", 20, "1", "pixel_format"},
    {"InstanceNormalization", 1, "3", "epsilon"},
    {"IsInf", 10, "1", "detect_negative detect_positive"},
    {"LRN", 1, "1", "alpha beta bias size"},
    {"LSTM", 1, "8",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget "
     "layout:14 output_sequence:-6"},
    {"LayerNormalization", 1, "3", "axis epsilon stash_type"},
    {"LinearAttention", 27, "6",
     "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads:29"},
    {"LogCumSumExp", 29, "1", "axis"},
    {"Loop", 1, "any", "body"},
    {"LpNormalization", 1, "1", "axis p"},
    {"LpPool", 1, "1", "auto_pad ceil_mode:18 dilations:18 kernel_shape p pads strides"},
    {"MatMul PRelu", 1, "2", ""},
    {"MatMulInteger", 10, "4", ""},
    {"Max Mean Min Sum", 1, "any", ""},
    {"MaxPool", 1, "1",
     "auto_pad ceil_mode:10 dilations:10 kernel_shape pads storage_order:8 strides"},
    {"MaxRoiPool", 1, "2", "pooled_shape spatial_scale"},
    {"MaxUnpool", 9, "3", "kernel_shape pads strides"},
    {"MeanVarianceNormalization", 9, "1", "axes epsilon:29"},
    {"MelWeightMatrix", 17, "5", "output_datatype"},
    {"Mod", 10, "2", "fmod"},
    {"Multinomial", 7, "1", "dtype sample_size seed"},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", 12, "3", "ignore_index reduction"},
    {"NonMaxSuppression", 10, "5", "center_point_box"},
    {"OneHot Scatter", 9, "3", "axis"},
    {"Optional", 15, "1", "type"},
    {"OptionalGetElement OptionalHasElement", 15, "1", ""},
    {"Pack", 29, "1", "axis bits group_size output_type radix"},
    {"Pad", 1, "1:-10 3:11-17 4:18", "mode paddings:-1 pads:2-10 value:-10"},
    {"QLinearConv", 10, "9", "auto_pad dilations group kernel_shape pads strides"},
    {"QLinearMatMul", 10, "8", ""},
    {"QuantizeLinear", 10, "3", "axis:13 block_size:21 output_dtype:21 precision:23 saturate:19"},
    {"RMSNormalization", 23, "2", "axis epsilon stash_type"},
    {"RNN", 1, "6",
     "activation_alpha activation_beta activations clip direction hidden_size layout:14 "
     "output_sequence:-6"},
    {"RandomNormal", 1, "0", "dtype mean scale seed shape"},
    {"RandomNormalLike", 1, "1", "dtype mean scale seed"},
    {"RandomUniform", 1, "0", "dtype high low seed shape"},
    {"RandomUniformLike", 1, "1", "dtype high low seed"},
    {"Range", 11, "3", "stash_type:27"},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     1, "1:-17 2:18", "axes:-17 keepdims noop_with_empty_axes:18"},
    {"ReduceSum", 1, "1:-12 2:13", "axes:-12 keepdims noop_with_empty_axes:13"},
    {"RegexFullMatch", 20, "1", "pattern"},
    {"RegexFullMatch", 20, "1", "pattern"},
    {"Reshape", 1, "1:-4 2:5", "allowzero:14 shape:-4"},
    {"Resize", 10, "2:-10 4:11",
     "antialias:18 axes:18 coordinate_transformation_mode:11 cubic_coeff_a:11 exclude_outside:11 "
     "extrapolation_value:11 keep_aspect_ratio_policy:18 mode nearest_mode:11"},
    {"ReverseSequence", 10, "2", "batch_axis time_axis"},
    {"RoiAlign", 10, "3",
     "coordinate_transformation_mode:16 mode output_height output_width sampling_ratio "
     "spatial_scale"},
    {"RotaryEmbedding", 23, "4", "interleaved num_heads rotary_embedding_dim"},
    {"STFT", 17, "4", "onesided"},
    {"Scan", 8, "any",
     "body directions:-8 num_scan_inputs scan_input_axes:9 scan_input_directions:9 "
     "scan_output_axes:9 scan_output_directions:9"},
    {"ScatterElements", 11, "3", "axis reduction:16"},
    {"ScatterND", 11, "3", "reduction:16"},
    {"Selu", 1, "1", "alpha gamma"},
    {"SequenceAt SequenceErase", 11, "2", ""},
    {"SequenceConstruct", 11, "any", ""},
    {"SequenceEmpty", 11, "0", "dtype"},
    {"SequenceInsert", 11, "3", ""},
    {"SequenceMap", 17, "any", "body"},
    {"Shape", 1, "1", "end:15 start:15"},
    {"Shrink", 9, "1", "bias lambd"},
    {"SimplifiedLayerNormalization", 1, "2", "axis epsilon stash_type"},
    {"Slice", 1, "1:-9 5:10", "axes:-9 ends:-9 starts:-9"},
    {"SpaceToDepth", 1, "1", "blocksize mode:28"},
    {"Split", 1, "2:-1 1:2-12 2:13", "axis num_outputs:18 split:-12"},
    {"SplitToSequence", 11, "2", "axis keepdims"},
    {"Squeeze Unsqueeze", 1, "1:-12 2:13", "axes:-12"},
    {"StringConcat", 20, "2", ""},
    {"StringNormalizer", 10, "1", "case_change_action is_case_sensitive locale stopwords"},
    {"StringSplit", 20, "1", "delimiter maxsplit"},
    {"StringSplit", 20, "1", "delimiter maxsplit"},
    {"SwiGLU", 28, "2", "alpha"},
    {"Swish", 24, "1", "alpha"},
    {"TensorScatter", 24, "3", "axis mode"},
    {"TfIdfVectorizer", 9, "1",
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "pool_strings weights"},
    {"TfIdfVectorizer", 9, "1",
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "pool_strings weights"},
    {"Tile", 1, "3:-5 2:6", ""},
    {"TopK", 1, "1:-9 2:10", "axis k:-9 largest:11 sorted:11"},
    {"Transpose", 1, "1", "perm"},
    {"Trilu", 14, "2", "upper"},
    {"Unique", 11, "1", "axis sorted"},
    {"Unpack", 29, "2", "axis bits group_size radix"},
    {"Upsample", 1, "1:-8 2:9", "height_scale:-6 mode scales:7-8 width_scale:-6"},
    {"Where", 9, "3", ""},
});

constexpr auto microsoft_signatures = std::to_array<Signature>({
    {"Attention", 1, "7",
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional"},
    {"BiasAdd", 1, "3", ""},
    {"BiasGelu BiasSplitGelu FastGelu", 1, "2", ""},
    {"DequantizeLinear QuantizeLinear", 1, "3", "axis"},
    {"DynamicQuantizeLSTM", 1, "12",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget"},
    {"DynamicQuantizeMatMul QLinearSigmoid", 1, "5", ""},
    {"EmbedLayerNormalization", 1, "9", "epsilon mask_index_type"},
    {"FusedConv", 1, "4",
     "activation activation_params auto_pad dilations group kernel_shape pads strides"},
    {"FusedGemm", 1, "3",
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {"FusedMatMul", 1, "2", "alpha transA transB transBatchA transBatchB"},
    {"GatherBlockQuantized", 1, "4", "bits block_size gather_axis quantize_axis"},
    {"Gelu", 1, "1", ""},
    {"GroupNorm", 1, "3", "activation channels_last epsilon groups"},
    {"GroupQueryAttention", 1, "17",
     "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
     "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved "
     "scale sliding_window_cache smooth_softmax softcap v_quant_type"},
    {"MatMulIntegerToFloat", 1, "7", ""},
    {"MatMulNBits", 1, "6", "K N accuracy_level bits block_size weight_prepacked"},
    {"MultiHeadAttention", 1, "10", "mask_filter_value num_heads scale unidirectional"},
    {"NhwcConv", 1, "3", "auto_pad dilations group kernel_shape pads strides"},
    {"QAttention", 1, "9",
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"},
    {"QEmbedLayerNormalization", 1, "18", "epsilon mask_index_type"},
    {"QGemm", 1, "9", "alpha transA transB"},
    {"QLinearAdd QLinearMul", 1, "8", ""},
    {"QLinearAveragePool", 1, "5",
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"QLinearConcat", 1, "any", "axis"},
    {"QLinearGlobalAveragePool", 1, "5", "channels_last"},
    {"QLinearLeakyRelu", 1, "5", "alpha"},
    {"QLinearSoftmax", 1, "5", "axis opset"},
    {"QLinearWhere", 1, "9", ""},
    {"QuickGelu", 1, "1", "alpha"},
    {"RotaryEmbedding", 1, "4",
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
    {"SkipLayerNormalization", 1, "5", "epsilon"},
    {"SkipSimplifiedLayerNormalization", 1, "4", "epsilon"},
    {"Tokenizer", 1, "1", "mark mincharnum pad_value separators tokenexp"},
});

// The attributes of all versions are taken in any, since the converters mix them.
constexpr auto ml_signatures = std::to_array<Signature>({
    {"ArrayFeatureExtractor", 1, "2", ""},
    {"Binarizer", 1, "1", "threshold"},
    {"CastMap", 1, "1", "cast_to map_form max_map"},
    {"CategoryMapper", 1, "1", "cats_int64s cats_strings default_int64 default_string"},
    {"DictVectorizer", 1, "1", "int64_vocabulary string_vocabulary"},
    {"FeatureVectorizer", 1, "any", "inputdimensions"},
    {"Imputer", 1, "1",
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
    {"LabelEncoder", 1, "1",
     "classes_strings default_float default_int64 default_string default_tensor keys_floats "
     "keys_int64s keys_strings keys_tensor values_floats values_int64s values_strings "
     "values_tensor"},
    {"LinearClassifier", 1, "1",
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform"},
    {"LinearRegressor", 1, "1", "coefficients intercepts post_transform targets"},
    {"Normalizer", 1, "1", "norm"},
    {"OneHotEncoder", 1, "1", "cats_int64s cats_strings zeros"},
    {"Scaler", 1, "1", "offset scale"},
    {"SVMClassifier", 1, "1",
     "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform "
     "prob_a prob_b rho support_vectors vectors_per_class"},
    {"SVMRegressor", 1, "1",
     "coefficients kernel_params kernel_type n_supports one_class post_transform rho "
     "support_vectors"},
    {"TreeEnsemble", 1, "1",
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
     "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
     "nodes_modes nodes_splits nodes_trueleafs nodes_truenodeids post_transform tree_roots"},
    {"TreeEnsembleClassifier", 1, "1",
     "base_values base_values_as_tensor class_ids class_nodeids class_treeids class_weights "
     "class_weights_as_tensor classlabels_int64s classlabels_strings nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true "
     "nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
     "nodes_values_as_tensor post_transform"},
    {"TreeEnsembleRegressor", 1, "1",
     "aggregate_function base_values base_values_as_tensor n_targets nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true "
     "nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
     "nodes_values_as_tensor post_transform target_ids target_nodeids target_treeids "
     "target_weights target_weights_as_tensor"},
    {"ZipMap", 1, "1", "classlabels_int64s classlabels_strings"},
});

struct Word {
  std::string_view text;
  std::int64_t first = 1;
  std::int64_t last = newest_opset;

  bool holds_in(std::int64_t opset) const { return first <= opset && opset <= last; }
};

std::vector<Word> words_in(std::string_view list) {
  std::vector<Word> words;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(' '));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    const std::size_t colon = item.find(':');
    Word& word = words.emplace_back(Word{item.substr(0, colon)});
    if (colon == std::string_view::npos) continue;
    const std::size_t dash = std::min(item.find('-'), item.size());
    std::from_chars(item.begin() + colon + 1, item.begin() + dash, word.first);
    if (dash < item.size()) std::from_chars(item.begin() + dash + 1, item.end(), word.last);
  }
  return words;
}

const Signature& signature_of(std::string_view op) {
  static const auto by_op = [] {
    std::map<std::string, const Signature*, std::less<>> all;
    const auto add = [&](const std::string& prefix, std::span<const Signature> table) {
      for (const Signature& signature : table) {
        for (const Word& name : words_in(signature.ops))
          all.emplace(cat(prefix, name.text), &signature);
      }
    };
    add("", signatures);
    add(cat(microsoft_domain, "."), microsoft_signatures);
    add(cat(ml_domain, "."), ml_signatures);
    return all;
  }();
  return *by_op.find(op)->second;
}

void check_attribute(std::string_view op, const std::string& name, const std::vector<Word>& known,
                     std::int64_t opset) {
  // The standard leaves the first kind to tools. The second was a hint for memory planning.
  if (name.starts_with("__") || (name == "consumed_inputs" && opset < 6)) return;
  const auto found = std::ranges::find(known, name, &Word::text);
  if (found != known.end() && found->holds_in(opset)) return;
  if (found != known.end()) {
    throw Error(
        op, " has the attribute '", name, "' only ",
        opset < found->first ? cat("from opset ", found->first) : cat("up to opset ", found->last),
        ", and the model's is ", opset);
  }
  std::vector<std::string> names;
  for (const Word& word : known) {
    if (word.holds_in(opset)) names.emplace_back(word.text);
  }
  throw Error(op, " has no attribute '", name, "'")
      .hint(names.empty() ? "it has none" : suggestion(name, names, "it has"));
}

}  // namespace

void check_signature(std::string_view op, const OnnxNode::Facts& node) {
  const Signature& signature = signature_of(op);
  if (node.opset < signature.since)
    throw Error(op, " exists only from opset ", signature.since, ", and the model's is ",
                node.opset);
  const std::vector<Word> attributes = words_in(signature.attributes);
  for (const auto& entry : node.attributes)
    check_attribute(op, entry.first, attributes, node.opset);

  std::size_t given = node.inputs.size();
  while (given > 0 && node.inputs[given - 1].kind == Operand::Kind::None) --given;
  for (const Word& limit : words_in(signature.most_inputs)) {
    std::size_t most = given;  // It stays so for "any".
    std::from_chars(limit.text.begin(), limit.text.end(), most);
    if (limit.holds_in(node.opset) && given > most) {
      throw Error("it has ", counted(static_cast<std::int64_t>(given), "input"), ", but at opset ",
                  node.opset, " ", op, " takes at most ", most);
    }
  }
}

}  // namespace tsrun::onnx
