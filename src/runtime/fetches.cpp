#include "runtime/fetches.h"

namespace tsrun {

std::vector<Fetch> default_fetches(const Graph& graph) {
  std::vector<Fetch> fetches;
  fetches.reserve(graph.outputs.size());
  for (const std::string& name : graph.outputs)
    fetches.push_back({.name = name, .all_results = true});
  return fetches;
}

Port port_of_fetch(const Graph& graph, const Fetch& fetch) {
  if (const auto port = graph.find(fetch.name)) return *port;
  throw Error("the model has no node '", fetch.name, "' to fetch")
      .as(Error::Kind::Missing)
      .at(fetch.span)
      .hint(suggestion(fetch.name, graph.names(), "its names are"));
}

void OutputList::add(const Fetch& fetch, const Datum& datum) {
  if (!datum.is(Datum::Kind::List)) return add_one(fetch.name, datum);
  if (!fetch.all_results && !datum.items.empty()) return add_one(fetch.name, datum.items[0]);
  for (std::size_t i = 0; i < datum.items.size(); ++i)
    add_one(cat(fetch.name, ":", i), datum.items[i]);
}

void OutputList::add_one(const std::string& name, const Datum& datum) {
  if (datum.is(Datum::Kind::None) || !taken_.insert(name).second) return;
  const ValueId value = to_value(builder_, datum).id();
  builder_.program().outputs.push_back(value);
  names_.push_back(name);
  labels_.push_back(datum.labels);
}

}  // namespace tsrun
