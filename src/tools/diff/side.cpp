#include "tools/diff/side.h"

namespace tsrun {

std::unique_ptr<Session> Side::start(const std::function<void(Plan&)>& on_plan) const {
  const auto has_started = std::make_shared<bool>(false);
  SessionOptions settings = options;
  settings.on_new_plan = [has_started, on_plan](Plan& plan) {
    if (*has_started && on_plan) on_plan(plan);
  };
  settings.open_sizes = OpenSizes::None;
  auto session = std::make_unique<Session>(graph, context, std::move(settings));
  for (const std::string& node : run_first) session->run(feeds, {{node}});
  *has_started = true;
  return session;
}

std::vector<NamedTensor> Side::results(const std::function<void(Plan&)>& on_plan) const {
  return start(on_plan)->run(feeds, fetches);
}

TensorsByName Side::values_of(const std::vector<std::string>& nodes,
                              const TensorsByName& given) const {
  std::vector<Feed> all_feeds = feeds;
  for (const auto& [name, tensor] : given) all_feeds.push_back({name, {tensor}});
  // Where nodes run in the order in which they are needed, the usual fetches set that order.
  std::vector<Fetch> wanted =
      graph.runs_in_sequence && given.empty() ? fetches : std::vector<Fetch>();
  for (const std::string& node : nodes) wanted.push_back({node});
  TensorsByName values;
  for (auto& [name, tensor] : start()->run(all_feeds, wanted)) values[name] = std::move(tensor);
  return values;
}

}  // namespace tsrun
