#include "ops/last_writes.h"

#include <algorithm>
#include <array>
#include <limits>

namespace tsrun {

/// The root holds variable 0. Its children hold the odd and the even ones, and divide them
/// likewise.
struct LastWrites::Tree {
  using Pointer = std::shared_ptr<const Tree>;

  /// A subtree has the variables first, first + step, first + 2 * step and so on.
  struct Place {
    int first = 0;
    int step = 1;

    Place child(int side) const { return {first + (side + 1) * step, 2 * step}; }
    int side_of(int variable) const { return ((variable - first) / step - 1) % 2; }
  };

  int write = -1;
  std::array<Pointer, 2> children;
  mutable int told_frame = std::numeric_limits<int>::max();

  bool has_content_of(const Tree& other) const {
    return write == other.write && children == other.children;
  }

  static const Tree& or_empty(const Pointer& tree) {
    static const Tree none;
    return tree ? *tree : none;
  }

  static Pointer with(const Pointer& tree, Place place, int variable, int write) {
    Tree changed{or_empty(tree).write, or_empty(tree).children};
    if (variable == place.first) {
      changed.write = write;
    } else {
      const int side = place.side_of(variable);
      changed.children[side] = with(changed.children[side], place.child(side), variable, write);
    }
    return std::make_shared<const Tree>(std::move(changed));
  }

  static Pointer merged(const Pointer& one, const Pointer& other, Place place,
                        const Choice& choose) {
    if (!one) return other;
    if (!other || one == other) return one;
    Tree both{std::max(one->write, other->write)};
    if (one->write >= 0 && other->write >= 0 && one->write != other->write)
      both.write = choose(place.first, one->write, other->write);
    for (const int side : {0, 1})
      both.children[side] =
          merged(one->children[side], other->children[side], place.child(side), choose);
    if (both.has_content_of(*one)) return one;
    return both.has_content_of(*other) ? other : std::make_shared<const Tree>(std::move(both));
  }

  static void add_changes(const Pointer& tree, const Pointer& earlier, Place place,
                          std::vector<std::pair<int, int>>& changes) {
    if (!tree || tree == earlier) return;
    const Tree& old = or_empty(earlier);
    if (tree->write >= 0 && tree->write != old.write)
      changes.emplace_back(place.first, tree->write);
    for (const int side : {0, 1})
      add_changes(tree->children[side], old.children[side], place.child(side), changes);
  }

  static void add_news(const Pointer& tree, int frame, std::vector<int>& news) {
    if (!tree || tree->told_frame <= frame) return;
    tree->told_frame = frame;
    if (tree->write >= 0) news.push_back(tree->write);
    for (const Pointer& child : tree->children) add_news(child, frame, news);
  }
};

int LastWrites::of(int variable) const {
  const Tree* tree = root_.get();
  for (Tree::Place place; tree != nullptr && variable != place.first;) {
    const int side = place.side_of(variable);
    tree = tree->children[side].get();
    place = place.child(side);
  }
  return tree != nullptr ? tree->write : -1;
}

void LastWrites::set(int variable, int write) { root_ = Tree::with(root_, {}, variable, write); }

void LastWrites::merge(const LastWrites& more, const Choice& choose) {
  root_ = Tree::merged(root_, more.root_, {}, choose);
}

std::vector<std::pair<int, int>> LastWrites::since(const LastWrites& earlier) const {
  std::vector<std::pair<int, int>> changes;
  Tree::add_changes(root_, earlier.root_, {}, changes);
  std::ranges::sort(changes);
  return changes;
}

std::vector<int> LastWrites::news_for(int frame) const {
  std::vector<int> news;
  Tree::add_news(root_, frame, news);
  return news;
}

}  // namespace tsrun
