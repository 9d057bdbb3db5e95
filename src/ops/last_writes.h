#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace tsrun {

/// For each variable that has been assigned, its last write. Both are known by number.
///
/// Every node of a graph has one of these, and it differs little from those of its inputs. So
/// copies share what they have in common, and each operation passes over what is shared.
class LastWrites {
 public:
  /// Given a variable and two different writes to it, says which one stands.
  using Choice = std::function<int(int variable, int one, int other)>;

  bool empty() const { return root_ == nullptr; }
  /// -1 if there is none.
  int of(int variable) const;
  void set(int variable, int write);
  void merge(const LastWrites& more, const Choice& choose);

  /// Each variable and its write, in order, unless `earlier` has the same.
  std::vector<std::pair<int, int>> since(const LastWrites& earlier) const;
  /// Gives the writes. It may leave out those that it gave for this frame or a lower one.
  std::vector<int> news_for(int frame) const;

 private:
  struct Tree;
  std::shared_ptr<const Tree> root_;
};

}  // namespace tsrun
