#pragma once

#include "tools/show/overview.h"

namespace tsrun {

/// What to draw, in any format.
struct Picture {
  /// A node, or a scope that is folded.
  struct Box {
    enum class Look : std::uint8_t { Input, Weight, Op, Output, Scope };

    std::string name;   ///< In full.
    std::string title;  ///< Within its frame.
    std::string what;
    std::string type;
    std::vector<std::string> notes;
    Look look = Look::Op;
    int frame = -1;

    /// Its `what` and its `type`, as one line.
    std::string caption() const;
    /// Two colours, as #rrggbb.
    std::string_view fill() const;
    std::string_view outline() const;
  };
  /// A scope that is open. It comes after the one that it stands in.
  struct Frame {
    std::string title;
    int frame = -1;
  };

  std::string title;
  std::vector<Box> boxes;
  std::vector<Frame> frames;
  std::vector<std::pair<int, int>> arrows;
};

struct Folding {
  /// How many levels of names to tell apart. Without it, as many as leave the picture readable.
  std::optional<int> depth;
  std::vector<std::string> unfolded;  ///< Patterns for scopes to draw in full, with their weights.
};

Picture picture_of(const Overview& overview, const Folding& folding);

/// The text of all boxes, each within the text of the frames around it.
std::string nested_text(
    const Picture& picture, const std::function<std::string(std::size_t box)>& write_box,
    const std::function<std::string(std::size_t frame, const std::string& inside)>& write_frame);

std::string to_dot(const Picture& picture);
/// With the additions of yEd.
std::string to_graphml(const Picture& picture);

/// Throws unless the extension is that of a format.
void check_picture_path(const std::string& path);
void write_picture(const std::string& path, const Picture& picture);

}  // namespace tsrun
