#pragma once

#include "formats/onnx/translations.h"

// What the ops for attention share.

namespace tsrun::onnx {

/// An attribute, which must be positive.
std::int64_t head_count(N n, std::string_view name);

/// From [batch, length, heads * depth] to [batch, length, heads, depth], and back.
Expr split_heads(N n, const Expr& x, const Expr& heads);
Expr join_heads(N n, const Expr& x);

/// [batch, heads, length, depth], from that or from [batch, length, heads * depth].
Expr heads_first(N n, const Expr& x, const Expr& heads);
/// The reverse, if `like` has three axes.
Expr in_layout_of(N n, const Expr& y, const Expr& like);

/// Several query heads may share one head of keys and values.
Expr for_each_query_head(N n, const Expr& x, const Expr& query);

/// Turns the first `width` elements of each head, in pairs, by angles [batch, length, pair].
Expr rotated(N n, const Expr& x, const Expr& cosines, const Expr& sines, const Expr& width,
             bool is_interleaved);

}  // namespace tsrun::onnx
