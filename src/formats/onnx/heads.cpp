#include "formats/onnx/heads.h"

namespace tsrun::onnx {

std::int64_t head_count(N n, std::string_view name) {
  const std::int64_t heads = n.integer(name);
  if (heads < 1) throw Error("it cannot have ", heads, " heads");
  return heads;
}

Expr split_heads(N n, const Expr& x, const Expr& heads) {
  return n.reshape(
      x, Expr::list({n.size(x, 0), n.size(x, 1), heads, floor_divide(n.size(x, 2), heads)}));
}

Expr join_heads(N n, const Expr& x) {
  return n.reshape(x, Expr::list({n.size(x, 0), n.size(x, 1), size_from(n, x, 2)}));
}

Expr heads_first(N n, const Expr& x, const Expr& heads) {
  return n.op("cond", {equal(n.rank(x), 3),
                       n.op("transpose", {split_heads(n, x, heads), Ints{0, 2, 1, 3}}), x});
}

Expr in_layout_of(N n, const Expr& y, const Expr& like) {
  const Expr joined = join_heads(n, n.op("transpose", {y, Ints{0, 2, 1, 3}}));
  return n.op("cond", {equal(n.rank(like), 3), joined, y});
}

Expr for_each_query_head(N n, const Expr& x, const Expr& query) {
  const Expr shape = n.shape(x);
  const Expr spread = Expr::list(
      {shape[0], shape[1], floor_divide(n.size(query, 1), shape[1]), shape[2], shape[3]});
  return n.reshape(n.op("broadcast_to", {x.at({Expr::slice(), Expr::slice(), {}}), spread}),
                   Expr::list({shape[0], n.size(query, 1), shape[2], shape[3]}));
}

Expr rotated(N n, const Expr& x, const Expr& cosines, const Expr& sines, const Expr& width,
             bool is_interleaved) {
  const Expr half = floor_divide(width, 2);
  const auto part = [](const Expr& of, const Expr& range) {
    return of.at({Expr::ellipsis(), range});
  };
  const Expr cos = part(cosines, Expr::slice({}, half)).at({Expr::slice(), {}});
  const Expr sin = part(sines, Expr::slice({}, half)).at({Expr::slice(), {}});
  const Expr real = part(x, is_interleaved ? Expr::slice(0, width, 2) : Expr::slice(0, half));
  const Expr imaginary =
      part(x, is_interleaved ? Expr::slice(1, width, 2) : Expr::slice(half, width));
  const Expr turned =
      n.op("stack", {Expr::list({cos * real - sin * imaginary, sin * real + cos * imaginary})},
           {{"axis", is_interleaved ? 4 : 3}});
  const Expr flat =
      n.reshape(turned, n.concat({n.shape(x)[Expr::slice({}, 3)], Expr::list({width})}));
  return n.concat({flat, part(x, Expr::slice(width))}, 3);
}

}  // namespace tsrun::onnx
