#include "formats/graphdef/library.h"

#include "core/scoped_value.h"
#include "formats/graphdef/schema.h"
#include "formats/graphdef/scope.h"

namespace tsrun::graphdef {
namespace {

using protobuf::Message;

std::vector<std::string> names_of(const std::vector<Message>& arguments) {
  std::vector<std::string> names;
  names.reserve(arguments.size());
  for (const Message& argument : arguments) names.push_back(argument.text(ArgDef::name));
  return names;
}

Library::Function read_function(const Message& proto, const SourcePtr& source) {
  const Message signature = proto.message(FunctionDef::signature);
  const std::vector<std::string> parameters = names_of(signature.messages(OpDef::input_arg));
  Library::Function function{Wiring(proto.messages(FunctionDef::node_def), parameters, source),
                             parameters.size(), names_of(signature.messages(OpDef::output_arg))};
  std::map<std::string, std::string> returned;
  for (const Message& entry : proto.messages(FunctionDef::ret))
    returned[entry.text(MapEntry::key)] = entry.text(MapEntry::value);
  for (const std::string& name : function.output_names) {
    if (!returned.contains(name)) throw Error("nothing is returned as its output '", name, "'");
    function.results.push_back(function.wiring.edge(returned[name]));
  }
  for (const Message& entry : proto.messages(FunctionDef::control_ret))
    function.effects.push_back(function.wiring.edge(entry.text(MapEntry::value)).node);
  return function;
}

}  // namespace

Library::Library(Graph& graph, const Message& graph_def, const SourcePtr& source)
    : graph_(graph),
      producer_(graph_def.message(GraphDef::versions).integer(VersionDef::producer)) {
  constexpr std::int64_t newest_version = 2129;  // That of TensorFlow 2.19.
  const std::int64_t needed =
      graph_def.message(GraphDef::versions).integer(VersionDef::min_consumer);
  if (needed > newest_version) {
    throw Error("it needs a reader of GraphDef version ", needed, " or later, and tsrun's is ",
                newest_version);
  }
  for (const Message& library : graph_def.messages(GraphDef::library)) {
    for (const Message& proto : library.messages(FunctionDefLibrary::function)) {
      const std::string name = proto.message(FunctionDef::signature).text(OpDef::name);
      try {
        functions_.emplace(name, read_function(proto, source));
      } catch (Error& error) {
        error.within(cat("function '", name, "'"));
        throw;
      }
    }
  }
}

const Library::Function& Library::function(const std::string& name) const {
  if (!has(name)) throw Error("the library has no function '", name, "'");
  return functions_.at(name);
}

Outputs Library::read_call(const std::string& name, const Attributes& given,
                           const NodeWriter& inside, const Outputs& arguments) {
  const Function& callee = function(name);
  if (arguments.size() != callee.parameters) {
    throw Error("the function '", name, "' takes ",
                counted(static_cast<std::int64_t>(callee.parameters), "input"), ", not ",
                arguments.size());
  }
  if (std::ranges::count(calling_, name) > 0) throw Error("the function '", name, "' calls itself");
  std::vector<std::string> calls = calling_;
  calls.push_back(name);
  const ScopedValue in_call(calling_, std::move(calls));

  Scope scope(*this, callee.wiring, inside, given);
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.bind(static_cast<int>(i), arguments[i]);
  Outputs results;
  for (const Edge& edge : callee.results) results.push_back(scope.output(edge));
  for (const int effect : callee.effects) {
    Operand done = scope.read(effect).done;
    graph_[inside.node()].after.push_back(std::move(done));
  }
  return results;
}

}  // namespace tsrun::graphdef
