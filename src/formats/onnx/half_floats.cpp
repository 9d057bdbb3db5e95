#include "formats/onnx/half_floats.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.h"
#include "io/protobuf/onnx_schema.h"

namespace tsrun::onnx {
namespace {

using protobuf::Message;

bool is_half_code(std::int64_t code) {
  return code > 0 && code < std::ssize(dtype_codes) &&
         is_half(dtype_codes[code].value_or(DType::Float32));
}

bool is_half_tensor(const Message& tensor) {
  return is_half_code(tensor.integer(TensorProto::data_type));
}

bool is_half_sparse_tensor(const Message& sparse) {
  return is_half_tensor(sparse.message(SparseTensorProto::values));
}

bool is_half_input(const Message& info) {
  const Message tensor = info.message(ValueInfoProto::type).message(TypeProto::tensor_type);
  return is_half_code(tensor.integer(TensorTypeProto::elem_type));
}

/// Looks through the graphs and functions of a model, without reading any tensor's data.
class HalfFloatSearch {
 public:
  bool in_model(const Message& model) {
    graphs_ = {model.message(ModelProto::graph)};
    for (const Message& function : model.messages(ModelProto::functions)) {
      if (in_attributes(function.messages(FunctionProto::attribute_proto)) ||
          in_nodes(function.messages(FunctionProto::node)))
        return true;
    }
    while (!graphs_.empty()) {
      const Message graph = std::move(graphs_.back());
      graphs_.pop_back();
      if (in_graph(graph)) return true;
    }
    return names_half_dtype();
  }

 private:
  bool in_graph(const Message& graph) {
    return std::ranges::any_of(graph.messages(GraphProto::input), is_half_input) ||
           std::ranges::any_of(graph.messages(GraphProto::initializer), is_half_tensor) ||
           std::ranges::any_of(graph.messages(GraphProto::sparse_initializer),
                               is_half_sparse_tensor) ||
           in_nodes(graph.messages(GraphProto::node));
  }

  bool in_nodes(const std::vector<Message>& nodes) {
    return std::ranges::any_of(nodes, [&](const Message& node) {
      return in_attributes(node.messages(NodeProto::attribute));
    });
  }

  bool in_attributes(const std::vector<Message>& attributes) {
    for (const Message& attribute : attributes) note(attribute);
    return std::ranges::any_of(attributes, [](const Message& attribute) {
      return is_half_tensor(attribute.message(AttributeProto::t)) ||
             is_half_sparse_tensor(attribute.message(AttributeProto::sparse_tensor));
    });
  }

  void note(const Message& attribute) {
    const std::string name = attribute.text(AttributeProto::name);
    if (attribute.has(AttributeProto::g)) graphs_.push_back(attribute.message(AttributeProto::g));
    if (attribute.has(AttributeProto::ref_attr_name))
      references_.emplace(name, attribute.text(AttributeProto::ref_attr_name));
    if (is_half_code(attribute.integer(AttributeProto::i))) with_half_code_.insert(name);
  }

  /// A function may take a dtype from an attribute of its call, under any name.
  bool names_half_dtype() const {
    std::set<std::string> names = {"to",          "dtype",      "output_dtype", "output_datatype",
                                   "output_type", "stash_type", "precision"};
    for (std::size_t known = 0; std::exchange(known, names.size()) != names.size();) {
      for (const auto& [name, source] : references_) {
        if (names.contains(name)) names.insert(source);
      }
    }
    return std::ranges::any_of(names,
                               [&](const auto& name) { return with_half_code_.contains(name); });
  }

  std::vector<Message> graphs_;  ///< Not searched yet.
  std::set<std::pair<std::string, std::string>> references_;
  std::set<std::string> with_half_code_;  ///< Attributes, for most of which it is only a number.
};

}  // namespace

bool may_have_half_floats(const Message& model) {
  try {
    return HalfFloatSearch().in_model(model);
  } catch (const Error&) {
    // The reader says what is damaged, if the model needs that part.
    return true;
  }
}

}  // namespace tsrun::onnx
