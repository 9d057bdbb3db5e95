// Training and evaluation, and the ways to start from a checkpoint.

#include "io/checkpoints/checkpoint.h"
#include "tests/support/json.h"
#include "tests/support/work_folder.h"

using namespace tsrun;

namespace {

class Gym : public WorkFolder {
 public:
  Gym() {
    write("x.json", "[[1, 10], [3, 30]]");
    write("held.json", "[[500, 500], [900, 900]]");
  }

  /// A model with batch_norm, whose `training` is that expression.
  void write_model(const std::string& training, const std::string& more_inputs = "") const {
    write("m.yaml", cat("inputs: {x: 'float32[N, 2]'", more_inputs, R"(}
variables:
  w: 1.0
  count: 0
  mean: {init: 'zeros([2])', trainable: false}
  spread: {init: 'ones([2])', trainable: false}
nodes:
  y: batch_norm(x, mean, spread, momentum=0.5, epsilon=0, training=)",
                        training, R"()
  loss: reduce_mean(square(y * w))
  top: max(y)
  step: minimize(loss, optimizer=adam, global_step=count)
outputs: [y, top]
)"));
  }

  double saved(const std::string& file, const std::string& name) const {
    const Checkpoint checkpoint = read_checkpoint(path(file));
    return checkpoint.entries.at(name).load(DType::Float64).number_at(0);
  }
  Json train(const std::string& options) const {
    return Json(succeeds("train m.yaml --data x=@x.json --format json " + options));
  }
};

}  // namespace

TEST_CASE("training is true in the steps of train, and false everywhere else") {
  const Gym gym;
  gym.write_model("training");
  const Json epoch = gym.train("--eval-data x=@held.json --save c.npz");
  CHECK(epoch["top"].number() == doctest::Approx(1));
  // The moving mean of the first column is 1, and its variance too.
  CHECK(epoch["eval_top"].number() == doctest::Approx(899));
  CHECK(gym.saved("c.npz", "mean") == 1);

  const std::string run = "m.yaml --restore c.npz -i x=@held.json -f top ";
  CHECK(gym.succeeds(run) == "top: float32[] = 899.0\n");
  CHECK(gym.succeeds(run + "-i training=true") == "top: float32[] = 1.0\n");
  CHECK(gym.succeeds("eval training") == "false\n");
  check_contains(gym.succeeds("batch m.yaml held.json --input-format json -f top --restore c.npz"),
                 "899.0");
}

TEST_CASE(
    "training reaches functions and imports, survives convert, and yields to the model's own") {
  const Gym gym;
  gym.write("inner.yaml", "functions: {f(): 'cond(training, 1, 2)'}\nnodes: {y: f()}");
  gym.write("outer.yaml", "imports: {m: inner.yaml}\nnodes: {y: m() * 10}");
  gym.succeeds("convert outer.yaml flat.yaml");
  for (const std::string model : {"outer.yaml", "flat.yaml"}) {
    CHECK(gym.succeeds(model) == "y: int32[] = 20\n");
    CHECK(gym.succeeds(model + " -i training=true") == "y: int32[] = 10\n");
  }
  CHECK(gym.read("flat.yaml").find("training: false") == std::string::npos);
  gym.write("own.yaml", "nodes: {y: training + 1, training: 4}");
  CHECK(gym.succeeds("own.yaml") == "y: int32[] = 5\n");

  // Its first use does not make two random ops of one expression draw alike.
  gym.write("twice.yaml", "nodes: {y: 'uniform([]) == cond(training, 0.0, uniform([]))'}");
  CHECK(gym.succeeds("twice.yaml") == "y: bool[] = false\n");
}

TEST_CASE("evaluation changes no variable, whatever mode the model is in") {
  const Gym gym;
  gym.write_model("true");
  gym.train("--save alone.npz");
  gym.train("--save evaluated.npz --eval-data x=@held.json");
  CHECK(gym.read("alone.npz") == gym.read("evaluated.npz"));
}

TEST_CASE("all held-out rows count, also if the model fixes the number of rows") {
  const Gym gym;
  gym.write("m.yaml",
            "inputs: {x: 'float32[2, 2]'}\nvariables: {w: 1.0}\n"
            "nodes: {level: mean(x), step: minimize(sum(x * w))}");
  gym.write("held.json", "[[1, 1], [2, 2], [9, 9]]");
  CHECK(gym.train("--eval-data x=@held.json")["eval_level"].number() == 4);
  gym.write("held.json", "[[1, 5]]");
  CHECK(gym.train("--eval-data x=@held.json")["eval_level"].number() == 3);
}

TEST_CASE("a fed mode hides neither a metric nor an error") {
  const Gym gym;
  gym.write_model("learns", ", learns: 'bool[]'");
  const Json epoch = gym.train("-i learns=true --eval-data x=@held.json --eval-feed learns=false");
  CHECK(epoch["eval_top"].number() == doctest::Approx(899));
  std::string model = gym.read("m.yaml");
  gym.write("m.yaml", model.replace(model.find("max(y)"), 6, "y @ ones([3, 3])"));
  gym.fails("check m.yaml", 2, "node 'top'");
  gym.write("m.yaml", "nodes: {y: 'cond(training, ones([2]) + ones([3]), ones([2]))'}");
  gym.fails("check m.yaml", 2, "node 'y'");

  gym.write("m.yaml", R"(
inputs: {x: 'float32[N, 2]'}
variables: {w: 1.0}
nodes:
  big: sum(boolean_mask(x, x > 5))
  step: minimize(sum(x * w))
)");
  CHECK(gym.train("")["big"].number() == 40);
}

TEST_CASE("batch refuses a model that would normalise each row by itself") {
  const Gym gym;
  gym.write("rows.jsonl", "[1, 10]\n[3, 30]\n");
  gym.write_model("true");
  CHECK(gym.fails("batch m.yaml rows.jsonl --keep-going", 2, "normalise a row by itself")
            .find("\"error\"") == std::string::npos);
  gym.write_model("training");
  gym.fails("batch m.yaml rows.jsonl -i training=true", 2, "normalise a row by itself");
  gym.write("m.yaml",
            "inputs: {x: 'float32[N, 2]'}\nnodes:\n  m, v: moments(x, [0])\n"
            "  y: batch_normalization(x, m, v)");
  gym.fails("batch m.yaml rows.jsonl", 2, "normalise a row by itself");
  gym.write("m.pbtxt", R"(
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape"
  value { shape { dim { size: -1 } dim { size: 1 } dim { size: 1 } dim { size: 2 } } } } }
node { name: "one" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value"
  value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 1 } } } }
node { name: "y" op: "FusedBatchNormV3" input: ["x", "one", "one", "one", "one"] }
)");
  gym.write("rows.csv", "1.5,10\n3,30\n");
  gym.fails("batch m.pbtxt rows.csv", 2, "normalise a row by itself");
  // A row that is a whole batch has statistics of its own.
  check_contains(gym.succeeds("batch m.yaml x.json --input-format json"), "[[-0.99");
}

TEST_CASE("batch refuses a variance over the batch however it is spelt, and no other") {
  const Gym gym;
  const auto write_model = [&](std::string_view shape, std::string_view formula) {
    gym.write("m.yaml", cat("inputs: {x: 'float32", shape, "'}\nnodes: {y: '", formula, "'}"));
  };
  gym.write("rows.jsonl", "[1, 10]\n[3, 30]\n");
  for (const char* formula :
       {"batch_normalization(x, mean(x, axis=0), reduce_variance(x, axis=0))",
        "layer_norm(x, axis=0)",
        "(x - mean(x, axis=0)) / sqrt(mean((x - mean(x, axis=0)) ** 2, axis=0) + 1e-5)",
        "layer_norm(transpose(x), axis=1)"}) {
    write_model("[N, 2]", formula);
    gym.fails("batch m.yaml rows.jsonl --keep-going", 2, "normalise a row by itself");
  }
  write_model("[N, 2]", "layer_norm(x[:, :1]) + layer_norm(x)");
  gym.succeeds("batch m.yaml rows.jsonl");
  gym.write("rows.jsonl", "[[1, 2], [3, 4]]\n[[1, 2]]\n");
  write_model("[T, 2]", "stack(moments(x, [0]))");
  check_contains(gym.succeeds("batch m.yaml rows.jsonl"), "[[1.0, 2.0], [0.0, 0.0]]");
}

TEST_CASE("--max-steps is reached also if the epochs before had fewer steps") {
  const Gym gym;
  gym.write_model("false");
  gym.succeeds("train m.yaml --data x=@x.json --epochs 5 --save c.npz");
  gym.succeeds("m.yaml -i x=@x.json --restore c.npz --save c.npz");
  gym.succeeds(
      "train m.yaml --data x=@x.json --batch-size 1 --max-steps 8 --restore c.npz --save c.npz");
  CHECK(gym.saved("c.npz", "count") == 8);
}

TEST_CASE("a checkpoint that matches no variable is refused by every command") {
  const Gym gym;
  gym.write_model("training");
  gym.write("other.json", R"({"kernel": [1.0]})");
  for (const char* command : {"run m.yaml -i x=@x.json -f x", "train m.yaml --data x=@x.json",
                              "diff m.yaml", "convert m.yaml n.yaml", "batch m.yaml x.json"})
    gym.fails(cat(command, " --restore other.json"), 2, "none of the model's variables");
  gym.fails("eval 1 --restore other.json", 2, "no variables to restore");
  gym.write("m.yaml",
            "variables: {w: 1.0}\nnodes: {load: 'restore_variables(\"other.json\", [w])'}");
  gym.fails("m.yaml --run load", 2, "none of these variables is in other.json");
}

TEST_CASE("an initialiser does not undo what was restored") {
  const Gym gym;
  gym.write("m.yaml", R"(
variables: {w: {unset: true, init: 0.0}, extra: {unset: true, init: 0.0}}
nodes:
  init: group([assign(w, 1.0), assign(extra, 2.0)])
  step: assign_add(w, extra)
)");
  gym.write("old.json", R"({"w": 40.0})");
  CHECK(gym.succeeds("m.yaml --restore old.json --run init --run step -f w") ==
        "w: float32[] = 42.0\n");
  gym.succeeds("train m.yaml --restore old.json --run init --save c.npz");
  CHECK(gym.saved("c.npz", "w") == 42);
}

TEST_CASE("resuming trains or fails, and a warm start takes only the weights") {
  const Gym gym;
  gym.write_model("training");
  gym.succeeds("train m.yaml --data x=@x.json --epochs 3 --save c.npz");
  const std::string again = "train m.yaml --restore c.npz --save next.npz --data ";
  gym.fails(again + "x=@held.json --epochs 2", 2, "--warm-start");
  gym.fails(again + "x=@held.json --epochs 3", 2, "on other data");
  gym.fails(again + "x=@x.json --epochs 2", 2, "nothing would be trained");
  gym.fails(again + "x=@x.json --epochs 9 --max-steps 2", 2, "nothing would be trained");
  CHECK(!gym.has("next.npz"));
  gym.succeeds(again + "x=@x.json --epochs 3");
  CHECK(gym.read("next.npz") == gym.read("c.npz"));

  CHECK(gym.train("--warm-start c.npz --save warm.npz")["epoch"].number() == 1);
  CHECK(gym.saved("warm.npz", "count") == 1);
  CHECK(gym.saved("warm.npz", "step/steps") == 1);
  // The first step of Adam is as long as its learning rate.
  CHECK(gym.saved("warm.npz", "w") == doctest::Approx(gym.saved("c.npz", "w") - 0.001));
  CHECK(gym.train("--warm-start c.npz --restore warm.npz --epochs 2")["epoch"].number() == 2);
}
