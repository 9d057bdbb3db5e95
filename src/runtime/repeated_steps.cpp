#include "runtime/repeated_steps.h"

#include <set>

#include "core/text.h"

namespace tsrun {

std::vector<std::string> result_names(const std::string& node) {
  std::vector<std::string> names;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = node.find(", ", start)) != std::string::npos; start = end + 2)
    names.push_back(node.substr(start, end - start));
  names.push_back(node.substr(start));
  return names;
}

std::vector<Repeat> find_repeated_steps(const std::vector<StepRow>& steps, Room room) {
  std::vector<NamedRow> rows;
  for (const auto& [step, facts] : steps) {
    NamedRow& row = rows.emplace_back();
    row.facts = cat(facts, "\n", step->op, "\n", step->from, "\n", step->device, "\n", step->type,
                    step->work.flops, " ", step->gradients_of.empty());
    std::set<std::string> seen;
    for (const std::string& node : step->nodes) {
      std::ranges::copy_if(result_names(node), back_inserter(row.names),
                           [&](const std::string& name) { return seen.insert(name).second; });
    }
  }
  std::vector<Repeat> repeats = find_repeats(rows, room);
  for (Repeat& repeat : repeats) {
    std::vector<std::string> forward;
    for (const std::size_t row : repeat.rows) {
      for (const std::string& node : steps[row].step->gradients_of) {
        if (std::ranges::count(forward, node) == 0) forward.push_back(node);
      }
    }
    if (!forward.empty()) repeat.names += cat(" (gradient of ", list_of_names(forward, room), ")");
  }
  return repeats;
}

}  // namespace tsrun
