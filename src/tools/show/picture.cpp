#include "tools/show/picture.h"

#include <set>

#include "core/pattern.h"
#include "io/text/cutting.h"

namespace tsrun {
namespace {

using Entry = Overview::Entry;
using Look = Picture::Box::Look;

constexpr std::size_t most_readable_boxes = 60;
constexpr std::size_t fewest_useful_boxes = 5;
constexpr std::size_t longest_title = 56;
/// In a larger model, weights are only counted in the box that uses them.
constexpr std::size_t most_entries_with_weights = 30;

/// "a" and "a/b" for "a/b/c".
std::vector<std::string> scopes_of(const std::string& name) {
  constexpr std::size_t deepest = 32;
  std::vector<std::string> scopes;
  for (std::size_t i = 1; i + 1 < name.size() && scopes.size() < deepest; ++i) {
    if (name[i] == '/' && name[i - 1] != '/') scopes.push_back(name.substr(0, i));
  }
  return scopes;
}

class Painter {
 public:
  Painter(const Overview& overview, const Folding& folding)
      : entries_(overview.entries),
        calls_(overview.calls),
        folding_(folding),
        picture_{overview.name} {
    find_hidden_weights();
    find_paths();
    if (!folding.depth) group_loose_entries();
  }

  Picture run() {
    const std::size_t open_levels = folding_.depth ? *folding_.depth - 1 : readable_levels();
    std::vector<std::vector<int>> members;
    std::vector<int> box_of(entries_.size(), -1);
    std::map<std::string, int> folded;
    for (int entry = 0; entry < std::ssize(entries_); ++entry) {
      if (is_hidden_[entry]) continue;
      const std::size_t open = open_scopes(entry, open_levels);
      const bool is_folded = open < paths_[entry].size();
      const auto next = static_cast<int>(members.size());
      box_of[entry] =
          is_folded ? folded.try_emplace(paths_[entry][open], next).first->second : next;
      if (box_of[entry] == next) {
        members.emplace_back();
        add_box(is_folded ? paths_[entry][open] : entries_[entry].name,
                std::span(paths_[entry]).first(open));
      }
      members[box_of[entry]].push_back(entry);
    }
    const std::vector<std::set<std::string>> leaving = add_arrows(box_of);
    for (std::size_t box = 0; box < members.size(); ++box)
      describe(members[box], leaving[box], picture_.boxes[box]);
    return std::move(picture_);
  }

 private:
  bool is_unfolded(const std::string& name) const {
    return std::ranges::any_of(folding_.unfolded, [&](const std::string& pattern) {
      return matches_pattern(pattern, name) || matches_pattern(pattern + "/*", name);
    });
  }

  void find_hidden_weights() {
    is_hidden_.resize(entries_.size());
    if (entries_.size() <= most_entries_with_weights) return;
    for (std::size_t i = 0; i < entries_.size(); ++i)
      is_hidden_[i] =
          entries_[i].is_weight() && !entries_[i].is_output && !is_unfolded(entries_[i].name);
    for (const Entry& entry : entries_) {
      if (!is_unfolded(entry.name)) continue;
      for (const int input : entry.inputs) is_hidden_[input] = false;
    }
  }

  /// The scopes around each entry, without those that hold only one thing. Inputs stand outside.
  /// Opened calls, and the scopes around them, are never folded.
  void find_paths() {
    paths_.resize(entries_.size());
    std::map<std::string, std::set<std::string>> children;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (is_hidden_[i] || entries_[i].kind == Overview::Kind::Input) continue;
      const std::vector<std::string>& path = paths_[i] = scopes_of(entries_[i].name);
      for (std::size_t level = 0; level < path.size(); ++level)
        children[path[level]].insert(level + 1 < path.size() ? path[level + 1] + "/"
                                                             : entries_[i].name);
    }
    for (std::vector<std::string>& path : paths_)
      std::erase_if(path, [&](const std::string& scope) {
        return children[scope].size() == 1 && !calls_.contains(scope);
      });
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const std::size_t open = is_unfolded(entries_[i].name) ? paths_[i].size() : calls_around(i);
      forced_open_.insert(paths_[i].begin(), paths_[i].begin() + open);
    }
  }

  /// How many of an entry's scopes there are up to its innermost call.
  std::size_t calls_around(std::size_t entry) const {
    std::size_t count = paths_[entry].size();
    while (count > 0 && !calls_.contains(paths_[entry][count - 1])) --count;
    return count;
  }

  /// Where too many ops stand in no scope, or right in a call, each run of them is folded as if it
  /// were one.
  void group_loose_entries() {
    std::map<std::string, std::vector<std::size_t>> by_call;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const Entry& entry = entries_[i];
      const std::string scope = paths_[i].empty() ? "" : paths_[i].back();
      if (entry.kind == Overview::Kind::Op && !entry.is_output &&
          (scope.empty() || calls_.contains(scope)) && !is_unfolded(entry.name))
        by_call[scope].push_back(i);
    }
    for (const auto& [call, loose] : by_call) group_runs(loose, call.empty() ? 0 : call.size() + 1);
  }

  void group_runs(const std::vector<std::size_t>& loose, std::size_t prefix) {
    constexpr std::size_t most_loose = 120;
    constexpr std::size_t groups = 40;
    for (std::size_t group = 0; loose.size() > most_loose && group < groups; ++group) {
      const std::size_t first = loose.size() * group / groups;
      const std::size_t end = loose.size() * (group + 1) / groups;
      const std::string name =
          cat(entries_[loose[first]].name, " to ", entries_[loose[end - 1]].name.substr(prefix));
      for (std::size_t i = first; i < end; ++i) paths_[loose[i]].push_back(name);
    }
  }

  std::size_t open_scopes(int entry, std::size_t levels) const {
    const std::vector<std::string>& path = paths_[entry];
    std::size_t open = std::min(levels, path.size());
    while (open < path.size() && forced_open_.contains(path[open])) ++open;
    return open;
  }

  std::size_t count_boxes(std::size_t levels) const {
    std::set<std::string> folded;
    std::size_t alone = 0;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const std::size_t open = std::max(levels, calls_around(i));
      if (open < paths_[i].size()) folded.insert(paths_[i][open]);
      alone += !is_hidden_[i] && open >= paths_[i].size() ? 1 : 0;
    }
    return alone + folded.size();
  }

  std::size_t readable_levels() const {
    std::size_t deepest = 0;
    for (const auto& path : paths_) deepest = std::max(deepest, path.size());
    std::size_t levels = 0;
    while (levels < deepest && (count_boxes(levels + 1) <= most_readable_boxes ||
                                count_boxes(levels) < fewest_useful_boxes))
      ++levels;
    return levels;
  }

  void add_box(const std::string& name, std::span<const std::string> around) {
    int frame = -1;
    std::size_t prefix = 0;
    for (const std::string& scope : around) {
      const auto [known, is_new] = frames_.try_emplace(scope, picture_.frames.size());
      const auto call = calls_.find(scope);
      const std::string trips =
          call != calls_.end() && call->second > 1 ? cat(", ", call->second, " trips") : "";
      if (is_new)
        picture_.frames.push_back(
            {cut_at_start(scope.substr(prefix), longest_title) + trips, frame});
      frame = known->second;
      prefix = scope.size() + 1;
    }
    picture_.boxes.push_back(
        {.name = name, .title = cut_at_start(name.substr(prefix), longest_title), .frame = frame});
  }

  /// Gives the types that leave each box.
  std::vector<std::set<std::string>> add_arrows(const std::vector<int>& box_of) {
    std::set<std::pair<int, int>> arrows;
    std::vector<std::set<std::string>> leaving(picture_.boxes.size());
    for (std::size_t user = 0; user < entries_.size(); ++user) {
      if (entries_[user].is_output) leaving[box_of[user]].insert(entries_[user].type);
      for (const int input : entries_[user].inputs) {
        if (box_of[input] < 0 || box_of[input] == box_of[user]) continue;
        if (arrows.emplace(box_of[input], box_of[user]).second)
          picture_.arrows.emplace_back(box_of[input], box_of[user]);
        leaving[box_of[input]].insert(entries_[input].type);
      }
    }
    return leaving;
  }

  void describe(const std::vector<int>& members, const std::set<std::string>& leaving,
                Picture::Box& box) const {
    const Entry& last = entries_[members.back()];
    if (members.size() > 1) {
      box.look = Look::Scope;
      box.what = counted(std::ssize(members), "node");
      box.type = join_some({leaving.begin(), leaving.end()}, 2);
    } else {
      const bool is_given =
          last.kind == Overview::Kind::Input || last.kind == Overview::Kind::Argument;
      box.look = last.is_output     ? Look::Output
                 : is_given         ? Look::Input
                 : last.is_weight() ? Look::Weight
                                    : Look::Op;
      box.what = last.what() + (last.device.empty() ? "" : " on " + last.device);
      box.type = last.type;
    }
    if (const std::string cost = cost_of(members); !cost.empty()) box.notes.push_back(cost);
    if (members.size() > 1 || !last.value) return;
    if (!last.value->first.empty()) box.notes.push_back(last.value->first);
    box.notes.push_back(last.value->second);
  }

  std::string cost_of(const std::vector<int>& members) const {
    if (entries_.size() <= most_entries_with_weights) return "";
    double flops = 0;
    std::set<int> weights;
    for (const int member : members) {
      flops += entries_[member].flops;
      weights.insert(member);
      for (const int input : entries_[member].inputs) {
        if (is_hidden_[input]) weights.insert(input);
      }
    }
    double parameters = 0;
    for (const int weight : weights) parameters += static_cast<double>(entries_[weight].parameters);
    if (parameters == 0 && members.size() == 1) return "";
    std::vector<std::string> parts;
    if (parameters > 0) parts.push_back(rounded_count(parameters) + " parameters");
    if (flops > 0) parts.push_back(rounded_count(flops) + " FLOPs");
    return join(parts);
  }

  const std::vector<Entry>& entries_;
  const std::map<std::string, std::int64_t>& calls_;
  const Folding& folding_;
  Picture picture_;
  std::vector<bool> is_hidden_;
  std::vector<std::vector<std::string>> paths_;
  std::set<std::string> forced_open_;
  std::map<std::string, int> frames_;
};

}  // namespace

std::string Picture::Box::caption() const { return cat(what, type.empty() ? "" : ": ", type); }

std::string_view Picture::Box::fill() const {
  constexpr std::array<std::string_view, 5> fills = {"#e3f1e4", "#f4f4f2", "#ffffff", "#fdebd3",
                                                     "#e2ecf8"};
  return fills[static_cast<int>(look)];
}

std::string_view Picture::Box::outline() const {
  constexpr std::array<std::string_view, 5> lines = {"#4c9a58", "#b5b5ae", "#6b7785", "#d98a26",
                                                     "#3f73b5"};
  return lines[static_cast<int>(look)];
}

std::string nested_text(
    const Picture& picture, const std::function<std::string(std::size_t box)>& write_box,
    const std::function<std::string(std::size_t frame, const std::string& inside)>& write_frame) {
  // What stands in each frame; the first is the whole. Inner frames are finished first.
  std::vector<std::string> contents(picture.frames.size() + 1);
  for (std::size_t i = 0; i < picture.boxes.size(); ++i)
    contents[picture.boxes[i].frame + 1] += write_box(i);
  for (std::size_t i = picture.frames.size(); i-- > 0;)
    contents[picture.frames[i].frame + 1] += write_frame(i, contents[i + 1]);
  return contents[0];
}

Picture picture_of(const Overview& overview, const Folding& folding) {
  for (const std::string& pattern : folding.unfolded) {
    std::set<std::string> scopes;
    bool is_found = false;
    for (const Entry& entry : overview.entries) {
      is_found = is_found || matches_pattern(pattern, entry.name) ||
                 matches_pattern(pattern + "/*", entry.name);
      for (std::string& scope : scopes_of(entry.name)) scopes.insert(std::move(scope));
    }
    if (is_found) continue;
    throw Error("no scope matches --unfold '", pattern, "'")
        .hint(scopes.empty()
                  ? "the model has no scopes"
                  : suggestion(pattern, {scopes.begin(), scopes.end()}, "its scopes are"));
  }
  return Painter(overview, folding).run();
}

}  // namespace tsrun
