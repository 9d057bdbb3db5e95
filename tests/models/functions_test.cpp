// Functions with variables and defaults, layers, chains and f-strings.

#include <doctest/doctest.h>

#include "io/tensors/tensor_files.h"
#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

constexpr std::string_view functions = R"(
functions:
  dense(x, width, bias=true):
    variables:
      w: glorot_uniform([shape(x)[-1], width])
      b: ones([width])
    returns: cond(bias, x @ w + b, x @ w)
  scale(x, by=2):
    variables: {k: 'by * 1.0'}
    returns: x * k
  block(x, i): scale(x, i + 2)
)";

class Folder : public WorkFolder {
 public:
  /// More functions may come first in `rest`.
  explicit Folder(std::string_view rest) { write("m.yaml", cat(functions, rest)); }

  /// The line of values.
  std::string values(const std::string& arguments = "", const std::string& model = "m.yaml") const {
    const std::string table = succeeds(cat(model, " --format csv ", arguments));
    return table.substr(table.find('\n') + 1, table.size() - table.find('\n') - 2);
  }

  std::string saved_names(const std::string& arguments = "") const {
    succeeds("m.yaml --save c.safetensors " + arguments);
    std::vector<std::string> names;
    for (const NamedLiteral& entry : read_tensors(path("c.safetensors"))) {
      if (!entry.name.starts_with("__")) names.push_back(entry.name);
    }
    return join(names, " ");
  }
};

void check_refused(std::string_view rest, std::string_view cause) {
  Folder(rest).fails("check m.yaml", 2, cause);
}

TEST_CASE("each call has its own variables, named after the way to it") {
  const Folder folder(R"(
  pair(x):
    nodes: {inner: scale(x)}
    returns: '[inner, scale(x)]'
nodes:
  hidden: dense(dense([[1.0, 2]], 3, bias=false), 4)
  a, b: pair(1.0)
  head: {nodes: {y: 'chain(block, 1.0, times=2)'}}
)");
  CHECK(folder.saved_names() ==
        "hidden/dense/w hidden/dense_1/w hidden/dense_1/b a/pair/inner/scale/k a/pair/scale/k "
        "head/y/block/0/scale/k head/y/block/1/scale/k");
  CHECK(folder.values("-f head/y -f head/y/block/1/scale/k") == "6.0,3.0");
  folder.fails("m.yaml -f hidden/dense/b", 2, "its call never uses it");
}

TEST_CASE("an initial value depends on its name and the seed, and on nothing else") {
  const std::string fetch = "-f y/dense/w";
  const std::string alone = Folder("nodes: {y: 'dense([[1.0]], 1)'}").values(fetch);
  const Folder among(
      "inputs: {x: 'float32[N, 1]'}\nnodes: {a: 'dense(x, 1)', y: 'relu(dense(a + 1, 1))'}");
  CHECK(among.values(fetch) == alone);
  CHECK(among.values(fetch + " -i x=[[1],[2]] ") == alone);
  CHECK(among.values("-f a/dense/w") != alone);
  CHECK(among.values(fetch + " --seed 1") != alone);
}

TEST_CASE("the calls of a layer share its variables, also in loops and other functions") {
  const Folder folder(R"(
  twice(x): gain(gain(x))
  row(total, x): total + gain(x)
layers:
  gain: scale(by=3)
nodes:
  a: twice(1.0)
  b, rows: scan(row, init=0.0, over=[1.0, 2])
  slope: gradient(a + b, `gain/k`)
)");
  CHECK(folder.values("-f a -f b -f slope") == "9.0,9.0,9.0");
  CHECK(folder.saved_names() == "gain/k");
}

TEST_CASE("the trips of a loop share a variable whose shape comes from the state") {
  const Folder folder(R"(
  cell(h, x): dense(h + x, 2)
inputs: {xs: 'float32[T, 1, 2]'}
nodes:
  last, all: scan(cell, init=zeros([1, 2]), over=xs)
  loss: sum(square(last))
  step: minimize(loss, learning_rate=0.02)
tests:
  - feeds: {xs: [[[1, 0]], [[0, 1]]]}
    run: [{node: step, times: 200}]
    assert: [loss < 0.001]
)");
  folder.succeeds("test m.yaml");
  CHECK(folder.saved_names("-f last/cell/dense/b") == "last/cell/dense/w last/cell/dense/b");
}

TEST_CASE("a shape may come from a feed, and a checkpoint then does without it") {
  const Folder folder(R"(
inputs: {x: 'float32[N, D]', width: {type: 'int32[]', default: 1}}
nodes: {y: 'dense(x, width)', size: 'size(`y/dense/w`)'}
)");
  CHECK(folder.values("-f size -i x=[[1,2,3]]") == "3");
  CHECK(folder.values("-f size -i x=[[1,2]] -i width=4 --save c.npz") == "8");
  CHECK(folder.values("-f size --restore c.npz") == "8");
  folder.fails("m.yaml -f size", 2, "input 'x' has no feed");
  folder.fails("m.yaml -f y -i x=[[1]] --restore c.npz", 2, "has the shape [1, 1] in the model");
}

TEST_CASE("an initial value sees other variables as they start, and the first data") {
  const Folder folder(R"(
  follow(x):
    variables: {w: 'normal([])', average: {init: w * 2, trainable: false}}
    returns: x * (average - 2 * w)
  centred(x):
    variables: {m: mean(x)}
    returns: x - m
inputs: {x: 'float32[N]'}
nodes: {y: follow(1.0), z: centred(x)}
)");
  CHECK(folder.values("-f y") == "0.0");
  CHECK(folder.values("-f z/centred/m -i x=[1,2]") == "1.5");
}

TEST_CASE("a declared variable or constant, or a feed, takes the place of a call's") {
  const Folder folder(R"(
constants: {a/scale/k: 5}
variables: {b/scale/k: 7.0, old/scale/k: 7.0}
nodes:
  a: scale(1.0)
  b: scale(1.0)
  renamed: {expr: scale(2.0), saved_as: old/scale}
  c: scale(1.0)
  step: minimize(a + b + c, learning_rate=1)
)");
  CHECK(folder.values("-f a -f b -f renamed -f c -i c/scale/k=4.0") == "5.0,7.0,14.0,4.0");
  CHECK(folder.values("-f a -f b -f c --run step") == "5.0,6.0,1.0");
}

TEST_CASE("a default may use other parameters, and None stands for it") {
  const Folder folder(R"(
  window(x, size=2, stride=size * 10, extra=None): x + size + stride + cond(is_none(extra), 0, extra)
  below(n, limit=5): n < limit
  next(n, by=2): n + by
nodes:
  a: window(100)
  b: window(100, 3, extra=1000)
  c: window(100, None, 0)
  d: while(below, next, 0)
)");
  CHECK(folder.values() == "122,1133,102,6");
  check_refused("  f(a=1, b): a\nnodes: {y: 1}", "'b' has no default");
  check_refused("  f(a + b): a\nnodes: {y: 1}", "expected a parameter's name");
}

TEST_CASE("a chain carries one value, a list or several, and passes further arguments") {
  const Folder folder(R"(
  double(x, by=2): by * x
  whole(pair, i): '[pair[1], pair[0] + pair[1]]'
  apart(a, b, i, by): '[b, a + by * i]'
  stage(x, i, factor=1): chain(block, x, times=depths[i] * factor)
constants: {depths: [2, 0, 1]}
nodes:
  a: chain(double, 1, times=10)
  b: chain(whole, [0, 1], times=9)[1]
  c, d: chain(apart, [0, 0], times=4, args=[10])
  e: chain(stage, 1.0, times=size(depths))
)");
  CHECK(folder.values() == "1024,55,20,40,12.0");
  CHECK(folder.saved_names() ==
        "e/stage/0/block/0/scale/k e/stage/0/block/1/scale/k e/stage/2/block/0/scale/k");
  check_refused("  f(a, b, i): a\nnodes: {y: 'chain(f, [1, 2], 2)'}",
                "gives 1 value, but the function takes 2");
  check_refused("inputs: {n: 'int32[]'}\nnodes: {y: 'chain(block, 1.0, n)'}",
                "'times' must be one integer that the model itself fixes");
  check_refused("nodes: {y: 'chain(dense, 1.0, 2, args=[1])'}",
                "needs a parameter without a default");
  check_refused("nodes: {y: 'chain(block, 1.0, -1)'}", "must be from 0 to");
  check_refused("nodes: {y: 'chain(block, 1.0, 9999999999)'}", "which is the limit");
}

TEST_CASE("each trip of a chain has its own random values") {
  const Folder folder(
      "  draw(xs, i): concat([xs, uniform([1])])\nnodes: {y: 'size(unique(chain(draw, zeros([0]), "
      "5))[0])'}");
  CHECK(folder.values() == "5");
}

TEST_CASE("an error says in which trip it is") {
  check_refused("  f(x, i): x + zeros([i + 1])\nnodes: {y: 'chain(f, 0.0, 4)'}",
                "node 'y': in trip 2 of f(): ");
  Folder("  f(k, i): gather([1, 2, 9], k)\ninputs: {k: 'int32[]'}\nnodes: {y: 'chain(f, k, 5)'}")
      .fails("m.yaml -i k=0", 3, "in trip 3 of f(): index 9 is out of range");
  check_refused(
      "  more(x): max(x) < 9\n  f(x): x @ x\ninputs: {x: 'float32[2, 3]'}\nnodes: {y: 'while(more, "
      "f, x)'}",
      "in f(), which is called here");
}

TEST_CASE("mistakes around owned variables are named") {
  check_refused("nodes: {y: scale(1.0), z: '`y/scale/kk`'}", "did you mean 'y/scale/k'?");
  check_refused("nodes: {y: 'scale(`y/scale/k`)'}", "cycle");
  check_refused("  f(x): scale(f(x))\nnodes: {y: f(1.0)}", "may not call itself");
  check_refused("  f(x, y=scale(x)): y\nnodes: {y: f(1.0)}",
                "cannot call a function that has variables");
  check_refused(
      "  g(x): scale(x)\n  f(x):\n    nodes: {g: scale(x)}\n    returns: g(g)\nnodes: {y: f(1.0)}",
      "would both be named 'y/f/g/scale/k'");
  check_refused("nodes: {a: {expr: scale(1.0), saved_as: b/scale}, b: scale(a)}",
                "would both be named 'b/scale/k'");
  check_refused("layers: {e: scale}\nnodes: {y: e(1.0), e: {nodes: {k: 2.0}}}",
                "but another node has that name");
  check_refused("nodes: {a: 'Dense(eye(2, dtype=int32), 2)', b: 'Dense(eye(2, dtype=float64), 2)'}",
                "2 errors");
  check_refused("layers: {e: dense(3)}\nnodes: {y: 1}", "the arguments of a layer go by name");
  check_refused("layers: {e: dense(widht=3)}\nnodes: {y: 1}", "did you mean 'width'?");
  check_refused("layers: {e: relu}\nnodes: {y: 1}", "a layer is one call of a function");
  check_refused("layers: {e: e}\nnodes: {y: 1}", "one that stands before it");
  check_refused("nodes: {y: {expr: scale(1.0), saved_as: [a, b]}}",
                "has 2 names, but the node has 1 call");
}

TEST_CASE("an f-string joins strings and integers, known or not") {
  const WorkFolder folder;
  CHECK(
      folder.succeeds(R"(eval 'f"a{{{1 + 2}}}\t{s}{n}{'"'x'"'}"' -i 's="b"' -i n=4 --format json)")
          .find(R"("a{3}\tb4x")") != std::string::npos);
  folder.fails(R"(eval 'f"{1.5}"')", 2, "takes strings and integers, not float32");
  folder.fails(R"(eval 'f"a{1"')", 2, "1:4: error: this brace has no partner");
  folder.fails(R"(eval 'f"a}"')", 2, "this brace has no partner");
  folder.fails(R"(eval 'f"{1:02d}"')", 2, "takes only an expression between its braces");
  folder.fails(R"(eval 'f"ab{nope}"')", 2, "1:6: error: unknown name 'nope'");
}

TEST_CASE("echo writes what a text has gained, in whole characters") {
  const Folder folder(R"(
  more(n, text): n < 4
  add(n, text): '[n + 1, echo(from_bytes(bytes[:n + 1]), since=text)]'
constants: {bytes: {dtype: uint8, data: [97, 10, 27, 98]}}
nodes:
  n, text: while(more, add, [0, ""])
  cut: echo("ab\xef\xbf\xbd", since="a")
  whole: echo("ab\xc3\xa9", since="ab\xef\xbf\xbd")
)");
  CHECK(folder.tsrun("m.yaml -f text").err == "a\n\\x1bb");
  CHECK(folder.tsrun("m.yaml -f cut").err == "b");
  CHECK(folder.tsrun("m.yaml -f whole").err == "é");
}

TEST_CASE("a while that carries a list of one length is compiled once") {
  const Folder folder(R"(
  more(n, parts): n < limit
  grow(n, parts): '[n + 1, [concat([parts[0], [n]]), parts[1] * 2]]'
inputs: {limit: 'int32[]'}
nodes:
  n, parts: while(more, grow, [0, [range(0), 1.0]], keep_lists=true)
  y: cast(sum(parts[0]), float32) + parts[1]
)");
  CHECK(folder.values("-f y -i limit=4") == "22.0");
  check_contains(folder.succeeds("show m.yaml --plan -f y -i limit=4"), "each trip");
}

TEST_CASE("owned variables keep their names and values through imports and conversions") {
  const Folder folder(R"(
  relu(x): scale(maximum(x, 0))
layers: {gain: scale}
inputs: {x: 'float32[N, 2]'}
nodes:
  h: relu(dense(x, 2, bias=false))
  y: sum(gain(Dense(chain(block, h, 2), 1)))
outputs: [y]
)");
  folder.write("host.yaml", R"(
imports: {net: m.yaml}
inputs: {x: 'float32[N, 2]'}
functions:
  Dense(x):
    variables: {k: 2.0}
    returns: relu(x) * k
nodes:
  y: net(x) + net(Dense(x))
  step: minimize(y, learning_rate=0.001)
outputs: [y]
)");
  const std::string feed = "-i x=[[1,-2],[-3,4],[5,6]]";
  const std::string fresh = folder.values(feed, "host.yaml");
  const std::string trained = folder.values(feed + " --run step --save c.safetensors", "host.yaml");
  REQUIRE(trained != fresh);
  check_contains(folder.read("c.safetensors"), "\"net/y/block/1/scale/k\"");
  check_contains(folder.read("c.safetensors"), "\"net/gain/k\"");
  folder.succeeds("convert host.yaml plain.json");
  folder.succeeds("convert plain.json again.yaml");
  CHECK(folder.values(feed, "again.yaml") == fresh);
  CHECK(folder.values(feed + " --restore c.safetensors", "again.yaml") == trained);
  for (const char* target : {"started.yaml", "frozen.yaml --freeze"}) {
    folder.succeeds(cat("convert host.yaml ", target, " --restore c.safetensors"));
    CHECK(folder.values(feed, split(target, ' ')[0]) == trained);
  }
  folder.succeeds("convert host.yaml out.onnx --restore c.safetensors");
  folder.succeeds("diff frozen.yaml out.onnx " + feed);
}

TEST_CASE("a model may be cut where another call owns a shared variable first") {
  const Folder folder(R"(
inputs: {a: 'float32[]', b: 'float32[]'}
layers: {gain: scale}
nodes:
  p: relu(gain(a))
  h: scale(b)
  q: gain(h)
  tower: {nodes: {u: 'scale(1.0, 5)', named: '`u/scale/k` + 1'}}
)");
  CHECK(folder.succeeds("convert m.yaml - -f q").find("gain(a)") == std::string::npos);
  folder.succeeds("convert m.yaml named.yaml -f tower/named");
  CHECK(folder.values("", "named.yaml") == "6.0");
  folder.write("host.yaml",
               "imports: {net: {file: m.yaml, inputs: h, outputs: q}}\nnodes: {y: net(3)}");
  folder.succeeds("check host.yaml");
  CHECK(folder.values("--save c.json", "host.yaml") == "6.0");
}

TEST_CASE("var_list takes patterns") {
  const Folder folder(R"(
layers: {e: scale, d: scale}
nodes:
  y: d(e(1.0))
  step: minimize(y, learning_rate=1, var_list="d/*")
  wrong: minimize(y, var_list=["d/*", "f/*"])
)");
  CHECK(folder.values("--run step -f e/k -f d/k") == "2.0,0.0");
  folder.fails("m.yaml --run wrong", 2, "the pattern 'f/*', which matches no trainable variable");
}

TEST_CASE("show and diff know the variables of calls") {
  const Folder folder("inputs: {x: 'float32[N, 3]'}\nnodes: {y: 'dense(dense(x, 4, false), 2)'}");
  check_contains(folder.succeeds("show m.yaml"), "parameters: 22 ");
  check_contains(Folder("inputs: {x: 'float32[N, D]'}\nnodes: {y: 'dense(x, 2)'}")
                     .succeeds("show m.yaml --nodes"),
                 "\ny/dense/w");
  folder.succeeds("convert m.yaml other.yaml --seed 5");
  folder.fails("diff m.yaml other.yaml", 1, "it reads 'y/dense/w', which differs");
}

}  // namespace
}  // namespace tsrun
