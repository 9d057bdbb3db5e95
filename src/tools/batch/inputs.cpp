#include "tools/batch/inputs.h"

namespace tsrun::batch {
namespace {

using Axes = std::span<const Dimension>;

bool fits(Axes axes, const Shape& shape) {
  return std::ranges::equal(axes, shape, [](const Dimension& axis, std::int64_t size) {
    return axis.size.value_or(size) == size;
  });
}

/// The shape with that many elements, if the axes allow just one.
std::optional<Shape> fill(Axes axes, std::int64_t cells, const DimensionSizes& sizes) {
  Shape shape;
  std::vector<std::size_t> open;
  for (const Dimension& axis : axes) {
    const auto given = sizes.find(axis.name);
    if (!axis.size && given == sizes.end()) open.push_back(shape.size());
    shape.push_back(axis.size.value_or(given != sizes.end() ? given->second : 1));
  }
  const std::int64_t fixed = element_count(shape);
  if (open.size() == 1 && fixed > 0) shape[open[0]] = cells / fixed;
  return element_count(shape) == cells ? std::optional(shape) : std::nullopt;
}

/// The nodes that the fetches need, up to those that are fed.
std::vector<bool> find_needed(const Graph& graph, const std::vector<bool>& is_fed,
                              const std::vector<Fetch>& fetches, Operands which) {
  std::vector<bool> is_needed(graph.size());
  std::vector<NodeId> stack;
  stack.reserve(fetches.size());
  for (const Fetch& fetch : fetches) stack.push_back(port_of_fetch(graph, fetch).node);
  while (!stack.empty()) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (is_needed[id]) continue;
    is_needed[id] = true;
    // A variable that is restored needs no initial value.
    const bool is_doubtful = which == Operands::Eager && graph[id].as<Node::Variable>() != nullptr;
    if (is_fed[id] || is_doubtful) continue;
    for (const NodeId next : dependencies_of(graph, id, which)) stack.push_back(next);
  }
  return is_needed;
}

bool has_field(const std::vector<Field>& fields, const RowInput& input) {
  return std::ranges::find(fields, &input, &Field::input) != fields.end();
}

}  // namespace

Field fit_value(const RowInput& input, const Literal& literal) {
  Field field{&input};
  try {
    field.value = convert(literal, input.type.dtype);
  } catch (Error& error) {
    error.within(cat("input '", input.name, "' is ", input.type.text()));
    throw;
  }
  Shape shape = field.value.shape();
  if (!input.type.shape || fits(*input.type.shape, shape)) return field;
  const Axes axes = *input.type.shape;
  if (axes.empty() || !fits(axes.subspan(1), shape)) {
    const bool has_channels_first =
        shape.size() == 3 && axes.size() == 4 && axes[1].size == shape[2];
    throw Error("input '", input.name, "' is ", input.type.text(), ", but this row has the shape ",
                shape)
        .hint(has_channels_first ? "a picture has its channels last; import this model into one "
                                   "that transposes and scales it, as in tsrun-media(7)"
                                 : "");
  }
  shape.insert(shape.begin(), 1);
  return {&input, field.value.reshaped(std::move(shape)), true};
}

Field fit_text(const RowInput& input, const Tensor& text) {
  const std::size_t rank = input.type.shape ? input.type.shape->size() : 0;
  return fit_value(input, {text.reshaped(Shape(rank > 0 ? rank - 1 : 0, 1))});
}

std::optional<Field> fit_cells(const RowInput& input, std::int64_t cells,
                               const DimensionSizes& sizes) {
  const auto field = [&](Shape shape, bool has_batch_axis) {
    if (has_batch_axis) shape.insert(shape.begin(), 1);
    return Field{&input, Tensor({input.type.dtype, std::move(shape)}), has_batch_axis};
  };
  if (cells == 0) return std::nullopt;
  if (!input.type.shape) return cells == 1 ? field({}, false) : field({cells}, true);
  const Axes axes = *input.type.shape;
  if (const auto shape = axes.empty() ? std::nullopt : fill(axes.subspan(1), cells, sizes))
    return field(*shape, true);
  // Eight cells for [N, 4] are more likely a mistake than two samples.
  if (axes.size() > 1 && !axes[0].size) return std::nullopt;
  if (const auto shape = fill(axes, cells, sizes)) return field(*shape, false);
  return std::nullopt;
}

RowInputs::RowInputs(const Graph& graph, const std::vector<Feed>& feeds,
                     const std::vector<Fetch>& fetches)
    : graph_(graph) {
  std::vector<bool> is_fed(graph.size());
  for (const Feed& feed : feeds) is_fed[port_of_feed(graph, feed).node] = true;
  const std::vector<bool> may_need = find_needed(graph, is_fed, fetches, Operands::All);
  const std::vector<bool> needs = find_needed(graph, is_fed, fetches, Operands::Eager);
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input == nullptr || !may_need[id]) continue;
    const bool is_open = !is_fed[id] && input->fallback.kind == Operand::Kind::None;
    inputs_.push_back({graph[id].name, id, input->type, is_open, is_open && needs[id], is_fed[id]});
  }
}

std::vector<std::string> RowInputs::names() const {
  std::vector<std::string> names(inputs_.size());
  std::ranges::transform(inputs_, names.begin(), &RowInput::name);
  return names;
}

std::vector<std::string> RowInputs::names_in_model() const {
  std::vector<std::string> names;
  for (const NodeId id : graph_.inputs()) names.push_back(graph_[id].name);
  return names;
}

const RowInput* RowInputs::find(std::string_view name) const {
  const std::string text(name);
  const std::optional<Port> port = graph_.find(text);
  const bool is_input = port && graph_[port->node].as<Node::Input>() != nullptr;
  const auto found = std::ranges::find_if(inputs_, [&](const RowInput& input) {
    return is_input ? input.node == port->node : lower_case(input.name) == lower_case(name);
  });
  return found == inputs_.end() ? nullptr : &*found;
}

const RowInput* RowInputs::named(const std::string& name) const {
  const Node& node = graph_[port_of_feed(graph_, {name}).node];
  if (node.as<Node::Input>() == nullptr) {
    throw Error("rows feed only inputs, and '", name, "' is another node")
        .hint("the inputs are ", describe_inputs(graph_));
  }
  return find(name);
}

const RowInput* RowInputs::only(const std::vector<const RowInput*>& taken) const {
  std::vector<const RowInput*> open;
  for (const RowInput& input : inputs_) {
    if (input.is_open && std::ranges::count(taken, &input) == 0) open.push_back(&input);
  }
  if (open.empty() && taken.empty() && inputs_.size() == 1) return inputs_.data();
  return open.size() == 1 ? open[0] : nullptr;
}

void RowInputs::leave_out(const RowInput& input) {
  inputs_.erase(inputs_.begin() + (&input - inputs_.data()));
}

void RowInputs::make_optional(const std::vector<Feed>& feeds) {
  for (RowInput& input : inputs_) {
    if (std::ranges::count(feeds, input.name, &Feed::name) > 0) input.is_required = false;
  }
}

void RowInputs::require_all(const std::vector<Field>& fields, std::string_view place,
                            const std::vector<std::string>& unused) const {
  for (const RowInput& input : inputs_) {
    if (!input.is_required || has_field(fields, input)) continue;
    const std::optional<std::string> near = closest(input.name, unused);
    throw Error("there is no ", place, " for input '", input.name, "'")
        .hint(near ? cat("is it '", *near, "'?") : "")
        .hint("pick it with --columns ", input.name, "=NAMES",
              place == "tensor" ? cat(" or batch's --data ", input.name, "=@FILE") : "",
              ", or give all rows one value with -i ", input.name, "=VALUE");
  }
}

std::string RowInputs::misspelling(const std::vector<Field>& fields,
                                   const std::vector<std::string>& unused) const {
  for (const RowInput& input : inputs_) {
    if (has_field(fields, input) || input.name.size() < 3) continue;
    const std::optional<std::string> near = closest(input.name, unused);
    if (!near) continue;
    std::string doubt = cat("'", *near, "' feeds nothing; did you mean '", input.name, "'?");
    if (input.is_open || input.is_fed) return doubt;
    throw Error(doubt)
        .hint("if so, add --columns ", input.name, "=", *near)
        .hint("if the input is to take its default, add --keep ", *near, " or -i ", input.name,
              "=VALUE");
  }
  return {};
}

void expect_open_axes(Session& session, const Feed& feed, const RowInput& input,
                      bool has_batch_axis) {
  const auto& declared = input.type.shape;
  if (!declared || std::ssize(*declared) != feed.literal.tensor.rank()) return;
  for (std::size_t axis = has_batch_axis ? 1 : 0; axis < declared->size(); ++axis) {
    if (!(*declared)[axis].size) session.expect_change(feed, axis);
  }
}

void open_batch_axes(const RowInputs& inputs, Graph& graph) {
  for (const RowInput& input : inputs.all()) {
    auto& shape = std::get<Node::Input>(graph[input.node].body).type.shape;
    if (input.is_open && shape && !shape->empty()) shape->front().size.reset();
  }
}

}  // namespace tsrun::batch
