#pragma once

// The numbers of the fields that are read, from TensorFlow's .proto files.

namespace tsrun::graphdef {

struct MetaGraphDef {
  static constexpr int meta_info_def = 1, graph_def = 2;
};
struct GraphDef {
  static constexpr int node = 1, library = 2, versions = 4;
};
struct VersionDef {
  static constexpr int producer = 1, min_consumer = 2;
};
struct NodeDef {
  static constexpr int name = 1, op = 2, input = 3, device = 4, attr = 5;
  /// Not TensorFlow's: where the node's op stands, if the file was text.
  static constexpr int text_begin = 18001, text_end = 18002;
};
struct MapEntry {
  static constexpr int key = 1, value = 2;
};
/// The fields of its list have the same numbers, but for `func`.
struct AttrValue {
  static constexpr int list = 1, s = 2, i = 3, f = 4, b = 5, type = 6, shape = 7, tensor = 8,
                       placeholder = 9, func = 10, listed_func = 9;
};
struct NameAttrList {
  static constexpr int name = 1, attr = 2;
};
struct TensorProto {
  static constexpr int dtype = 1, tensor_shape = 2, tensor_content = 4, float_val = 5,
                       double_val = 6, int_val = 7, string_val = 8, int64_val = 10, bool_val = 11,
                       half_val = 13, uint32_val = 16, uint64_val = 17;
};
struct ShapeProto {
  static constexpr int dim = 2, unknown_rank = 3;
};
struct DimProto {
  static constexpr int size = 1;
};
struct FunctionDefLibrary {
  static constexpr int function = 1;
};
struct FunctionDef {
  static constexpr int signature = 1, node_def = 3, ret = 4, control_ret = 6;
};
struct OpDef {
  static constexpr int name = 1, input_arg = 2, output_arg = 3;
};
struct ArgDef {
  static constexpr int name = 1;
};

}  // namespace tsrun::graphdef
