// The library's layers, against formulas that are spelt out. scripts/checks/layers.py compares them
// with PyTorch.

#include <doctest/doctest.h>

#include "formats/native/layer_library.h"
#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

void check_model(std::string_view model) {
  const WorkFolder folder;
  folder.write("m.yaml", model);
  folder.succeeds("check m.yaml");
  folder.succeeds("test m.yaml");
}

TEST_CASE("dense, convolution, embedding and norm layers") {
  check_model(R"(
constants: {x: 'normal([2, 5, 4])'}
variables: {dense/Dense/b: [1.0, 2, 3], rms/RMSNorm/scale: [1.0, 2, 3, 4]}
nodes:
  dense: Dense(x, 3)
  line: Conv(x, 6, 3, stride=2, groups=2, bias=false)
  plane: Conv(x[None], 2, [1, 3], padding="VALID")
  rows: Embedding([2, 0], 3, 4)
  layer: LayerNorm(x)
  rms: RMSNorm(x)
tests:
  - assert:
      - isclose(dense, x @ `dense/Dense/w` + [1, 2, 3], atol=1e-5)
      - shape(`line/Conv/w`) == [3, 2, 6]
      - line == conv1d(x, `line/Conv/w`, 2, "SAME")
      - shape(plane) == [1, 2, 3, 2]
      - rows[0] == `rows/Embedding/w`[2]
      - abs(reduce_std(layer, axis=-1) - 1) < 1e-3
      - isclose(rms, x / sqrt(mean(x * x, axis=-1, keepdims=true) + 1e-5) * [1, 2, 3, 4], atol=1e-5)
)");
}

TEST_CASE("BatchNorm and Dropout follow training, and each call of a shared one counts") {
  check_model(R"(
constants: {x: [[1.0], [3]], frozen/BatchNorm/mean: [1.0]}
layers: {norm: BatchNorm(momentum=0.5)}
nodes:
  once: norm(x)
  twice: norm(x) + norm(x + 8)
  either: cond(sum(`norm/scale`) < 0, norm(x + 100), norm(x))
  frozen: BatchNorm(x)
  kept: mean(Dropout(ones([1000]), 0.5) > 0)
tests:
  - expect: {once: [[1], [3]], kept: 1, norm/mean: [0]}
  - feeds: {training: true}
    expect: {once: [[-1], [1]], frozen: [[0], [2]]}
    assert: [abs(kept - 0.5) < 0.1]
  - run: [{node: twice, feeds: {training: true}}]
    expect: {norm/mean: [5.5], norm/variance: [1]}
  - run: [{node: either, feeds: {training: true}}]
    expect: {norm/mean: [1]}
)");
}

TEST_CASE("attention with grouped heads, masks and rotary positions") {
  check_model(R"(
constants:
  x: normal([2, 3, 8])
  seen: [[1, 1, 0], [1, 1, 1]]
layers: {att: 'MultiHeadAttention(heads=4, kv_heads=2, bias=false)'}
functions:
  heads(w): transpose(reshape(x @ w, [2, 3, -1, 2]), [0, 2, 1, 3])
  spelt(q, k, allowed):
    nodes:
      scores: where(allowed, q @ matrix_transpose(repeat(k, 2, axis=1)) / sqrt(2.0), -inf)
      mixed: softmax(scores) @ repeat(heads(`att/value/Dense/w`), 2, axis=1)
    returns: reshape(transpose(mixed, [0, 2, 1, 3]), [2, 3, 8]) @ `att/output/Dense/w`
  near(a, b): isclose(a, b, atol=1e-5)
nodes:
  padded: att(x, mask=seen)
  q: heads(`att/query/Dense/w`)
  k: heads(`att/key/Dense/w`)
  before: tril(ones([3, 3])) > 0
  turned: Rotary([[1.0, 1, 0, 0]], [2], base=4)
tests:
  - expect: {turned: [[-0.416147, 0.540302, 0.909297, 0.841471]]}
    assert:
      - near(padded, spelt(q, k, seen[:, None, None] > 0))
      - near(att(x, causal=true, rotary=true), spelt(Rotary(q), Rotary(k), before))
      - near(att(x, mask=stack([before, before])), att(x, causal=true))
      - near(att(x[0], memory=x[0, :2]), padded[0])
)");
}

TEST_CASE("recurrent layers take the batch first, and go on from a state") {
  check_model(R"(
constants: {x: 'normal([2, 5, 3])'}
layers: {long: LSTM(units=4), gated: GRU(units=4)}
nodes:
  states, last, cell: long(x)
  early, middle, middle_cell: long(x[:, :2])
  outputs, ends: gated(x, lengths=[5, 2])
tests:
  - assert:
      - shape(states) == [2, 5, 4]
      - states[:, -1] == last
      - isclose(long(x[:, 2:], hidden=middle, cell=middle_cell)[1], last, atol=1e-6)
      - ends[1] == outputs[1, 1]
      - isclose(gated(x, reverse=true)[1], gated(x[:, ::-1])[1], atol=1e-6)
)");
}

TEST_CASE("the library and a model do not see each other's names") {
  check_model(R"(
inputs: {x: {type: 'float32[units, 2]', default: [[1, 1]]}}
constants: {float32: 7, LSTM: 3}
functions:
  zeros(shape): fill(shape, 5.0)
  Dense(x): x * 2
nodes:
  own: Dense(x)
  attended: MultiHeadAttention(x, 1, rotary=true)
  chosen: cond(true, LSTM, 0)
tests:
  - expect: {own: [[2, 2]], attended/MultiHeadAttention/key/Dense/b: [0, 0], chosen: 3}
)");
}

TEST_CASE("the manual and `tsrun ops` have each layer's heading") {
  const std::string page(read_file(TSRUN_SOURCE_DIR "/man/tsrun-layers.7.md").view());
  const std::string listing = tsrun_with({"ops"}).out;
  REQUIRE(!library_layer_headings().empty());
  for (const std::string& heading : library_layer_headings()) {
    check_contains(page, cat("`", heading, "`"));
    check_contains(listing, heading);
  }
}

}  // namespace
}  // namespace tsrun
