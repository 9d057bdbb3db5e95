#include <doctest/doctest.h>

#include "core/convert.h"
#include "io/tensors/tensor_files.h"
#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

Tensor halves(const Shape& shape, const std::vector<float>& numbers) {
  return convert(Tensor::of(shape, numbers), DType::BFloat16);
}

class Archives : public WorkFolder {
 public:
  Archives() {
    const NamedTensor first{"h.0.w", halves({2, 2}, {1, 2, 3, 4})};
    const NamedTensor second{"h.1.w", halves({2, 2}, {0, 1, 0.5, 0})};
    const NamedTensor order{"order", Tensor::of<std::int64_t>({2}, {1, 0})};
    write_tensors(path("all.safetensors"), {first, second, order});
    write_tensors(path("all.npz"), {{first.name, convert(first.tensor, DType::Float16)},
                                    {second.name, convert(second.tensor, DType::Float64)},
                                    order});
    write_tensors(path("a.safetensors"), {first, order});
    write_tensors(path("b.safetensors"), {second});
    write_index(R"("h.0.w": "a.safetensors", "h.1.w": "b.safetensors", "order": "a.safetensors")");
  }

  void write_index(std::string_view entries) const {
    write("m.index.json", cat(R"({"metadata": {"total_size": 1}, "weight_map": {)", entries, "}}"));
  }

  /// y is 14 for the files as they are.
  void write_model(std::string_view sections, std::string_view more_nodes = "") const {
    write("m.yaml", cat(sections, R"(
functions:
  linear(x, weights, name): x @ weights[f"{name}.w"]
  block(x, i): linear(x, W, f"h.{i}")
inputs: {x: {type: 'float32[1, 2]', default: [[2, 2]]}}
outputs: [y]
nodes:
  y: sum(gather(chain(block, x, times=2), W["order"], axis=1))
)",
                        more_nodes));
  }

  std::string values(const std::string& arguments) const {
    return succeeds(arguments + " --format csv");
  }
};

TEST_CASE("an archive is one file, a list of them, or an index of shards") {
  const Archives folder;
  for (const char* files :
       {"all.safetensors", "all.npz", "m.index.json", "[a.safetensors, b.safetensors]"}) {
    folder.write_model(cat("constants: {W: {archive: ", files, ", dtype: float32}}"));
    CHECK_MESSAGE(folder.values("m.yaml") == "y\n14.0\n", files);
  }
  check_contains(folder.succeeds("show m.yaml"), "parameters: 8 ");
  folder.write_model("constants: {W: {archive: all.safetensors}}");
  folder.fails("m.yaml", 2, "cannot mix the dtypes");
  check_contains(folder.succeeds("m.yaml -f W/h.1.w"), "bfloat16[2, 2]");
}

TEST_CASE("a declared node takes the place of an archive's tensor") {
  const Archives folder;
  folder.write_model("constants: {W: {archive: all.npz, dtype: float32}, W/h.1.w: eye(2)}");
  CHECK(folder.values("m.yaml") == "y\n20.0\n");
}

TEST_CASE("the floats of an archive under variables train, and are saved by their keys") {
  const Archives folder;
  folder.write_model("variables: {W: {archive: all.safetensors, dtype: float32}, other: 1.0}",
                     "  step: minimize(y * other, learning_rate=0.125, var_list=W)\n");
  CHECK(folder.values("m.yaml --run step --save c.json -f W/h.0.w") ==
        "W/h.0.w[0],W/h.0.w[1]\n0.75,1.875\n2.75,3.875\n");
  check_contains(folder.read("c.json"), "W/h.1.w");
  CHECK(folder.read("c.json").find("order") == std::string::npos);
  const std::string trained = folder.values("m.yaml --restore c.json");
  for (const char* target : {"started.yaml", "frozen.json --freeze", "out.onnx"}) {
    folder.succeeds(cat("convert m.yaml ", target, " --restore c.json"));
    CHECK(folder.values(split(target, ' ')[0]) == trained);
  }
}

TEST_CASE("an archive survives conversions and imports, and its weights can be quantised") {
  const Archives folder;
  folder.write_model("constants: {W: {archive: m.index.json, dtype: float32}}");
  folder.write("host.yaml", "imports: {net: m.yaml}\nnodes: {y: net()}");
  folder.succeeds("convert host.yaml once.yaml -f y");
  folder.succeeds("convert once.yaml twice.json -f y");
  CHECK(folder.values("twice.json") == "y\n14.0\n");

  folder.succeeds("eval 'cast(normal([64, 64]), bfloat16)' -o big.safetensors");
  folder.write("big.yaml", R"(
constants: {W: {archive: big.safetensors, dtype: float32}}
inputs: {x: 'float32[N, 64]'}
nodes: {y: 'x @ transpose(W["result"])'}
)");
  check_contains(folder.succeeds("show big.yaml --plan --dim N=2 -d cpu"), "matmul_bfloat16");
  folder.succeeds("convert big.yaml small.yaml --quantize int8");
  CHECK(folder.read("small.yaml.safetensors").size() < 6000);
  folder.succeeds("diff big.yaml small.yaml --atol 0.3");
}

TEST_CASE("of a compressed archive, only the tensors that are used are unpacked") {
  const WorkFolder folder;
  folder.write("make.py", R"py(
import struct, zipfile
def npy(count, data):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({count},)}}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data
with zipfile.ZipFile("all.npz", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("large.npy", npy(1 << 24, bytes(1 << 26)))
    archive.writestr("small.npy", npy(2, struct.pack("<2f", 3, 4)))
    archive.writestr("damaged.npy", npy(1, bytes(4)))
    archive.filelist[-1].CRC ^= 1
)py");
  REQUIRE(folder.sh("python3 make.py").code == 0);
  for (const char* dtype : {"", ", dtype: float64"}) {
    const auto write_sum = [&](std::string_view key) {
      folder.write("m.yaml", cat("constants: {W: {archive: all.npz", dtype,
                                 "}}\nnodes:\n  y: sum(W['", key, "'])"));
    };
    write_sum("small");
    CHECK(folder.succeeds("m.yaml --memory-limit 40MiB --format csv") == "y\n7.0\n");
    write_sum("large");
    CHECK(folder.succeeds("m.yaml --format csv") == "y\n0.0\n");
    folder.fails("m.yaml --memory-limit 40MiB", 3, "which --memory-limit sets");
    write_sum("damaged");
    folder.fails("m.yaml", 2, "tensor 'damaged': the data is corrupt");
  }
  folder.fails("convert m.yaml copy.yaml", 2, "all.npz: ");
}

TEST_CASE("a mistake with an archive is named") {
  const Archives folder;
  const auto refuses = [&](std::string_view entry, std::string_view node, std::string_view cause) {
    folder.write("m.yaml", cat("inputs: {s: 'string[]'}\nconstants: {W: ", entry, "}\nnodes: {y: '",
                               node, "'}"));
    folder.fails("check m.yaml", 2, cause);
  };
  constexpr std::string_view whole = "{archive: all.safetensors}";
  refuses(whole, R"(W["h.0.ww"])", "did you mean 'h.0.w'?");
  refuses(whole, "W[0]", "its index is one string");
  refuses(whole, "W[s]", "known before the run");
  refuses(whole, "W + 1", "this is an archive");
  refuses("{archive: all.safetensors, dtype: int32}", "1", "converts its floats");
  refuses("{archive: all.safetensors, key: a}", "1", "unknown key 'key'");
  refuses("{archive: [all.safetensors, a.safetensors]}", "1", "has 'h.0.w' too");
  refuses("{archive: gone.npz}", "1", "m.yaml:2:26: error: cannot read");
  write_tensors(folder.path("one.npy"), {{"one", Tensor::scalar(1)}});
  refuses("{archive: one.npy}", "1", "name it with `file`");
  for (const auto& [entries, cause] :
       {std::pair(R"("h.1.w": "a.safetensors")", "has no tensor 'h.1.w'"),
        {R"("h.1.w": "c.safetensors")", "m.index.json:1:"},
        {R"("h.1.w": "../b.safetensors")", "is outside"},
        {R"("h.1.w": 3)", "a shard"}}) {
    folder.write_index(entries);
    refuses("{archive: m.index.json}", "1", cause);
  }
}

}  // namespace
}  // namespace tsrun
