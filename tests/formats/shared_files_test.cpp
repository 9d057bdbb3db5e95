// All readers of a file share one mapping.

#include <fstream>

#include "formats/model.h"
#include "io/checkpoints/checkpoint.h"
#include "tests/support/files.h"
#include "tests/support/onnx_bytes.h"

namespace tsrun {
namespace {

constexpr std::int64_t mapped_count = 1 << 18;

int mappings_of(const std::string& path) {
  std::ifstream maps("/proc/self/maps");
  const std::string name = real_path(path);
  int count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find(name) != std::string::npos ? 1 : 0;
  return count;
}

std::string saved_weights(const TempDir& dir) {
  const auto filled = [](float value) {
    return Tensor::of({mapped_count}, std::vector(mapped_count, value));
  };
  std::string path = dir.path("w.safetensors");
  write_checkpoint(path, {{"a", filled(1)}, {"b", filled(2)}}, {});
  return path;
}

TEST_CASE("a file is mapped once, for as long as anyone holds it") {
  const TempDir dir;
  const std::string path = dir.write("a", std::string(mapped_count, 'x'));
  std::filesystem::create_symlink(path, dir.path("link"));
  Bytes first = read_file(path);
  Bytes part = read_file(dir.path("link")).slice(7, 2);
  CHECK(mappings_of(path) == 1);
  first = {};
  CHECK(mappings_of(path) == 1);
  CHECK(part.view() == "xx");
  part = {};
  CHECK(mappings_of(path) == 0);
}

TEST_CASE("a file that was replaced or changed is read afresh") {
  const TempDir dir;
  for (const std::size_t size : {std::int64_t{5}, mapped_count}) {
    CAPTURE(size);
    const std::string path = dir.write("a", std::string(size, 'x'));
    const Bytes old = read_file(path);
    CHECK((read_file(path).data == old.data));

    dir.write("a", std::string(size, 'y'));
    const Bytes replaced = read_file(path);
    CHECK((old.view() == std::string(size, 'x')));
    CHECK((replaced.view() == std::string(size, 'y')));

    std::fstream(path, std::ios::in | std::ios::out) << "ab";
    const Bytes changed = read_file(path);
    CHECK(changed.view().substr(0, 3) == "aby");

    std::ofstream(path, std::ios::app) << "z";
    CHECK(read_file(path).view().substr(size - 1) == "yz");
  }
}

TEST_CASE("a checkpoint that is opened twice is mapped once") {
  const TempDir dir;
  const std::string path = saved_weights(dir);
  const Tensor a = read_checkpoint(path).entries.at("a").load(DType::Float32);
  const Tensor b = read_checkpoint(path).entries.at("b").load(DType::Float32);
  CHECK(mappings_of(path) == 1);
  CHECK(a.number_at(mapped_count - 1) == 1);
  CHECK(b.number_at(mapped_count - 1) == 2);
}

TEST_CASE("constants from one file share its mapping, also through imports") {
  const TempDir dir;
  const std::string path = saved_weights(dir);
  dir.write("guest.yaml", R"(
inputs: {x: float32}
constants:
  a: {file: w.safetensors, key: a}
  b: {file: w.safetensors, key: b}
nodes: {y: a * x + b}
outputs: [y]
)");
  const Model host = require_valid(read_model(dir.write("host.yaml", R"(
imports: {one: guest.yaml, two: guest.yaml}
nodes: {y: one(1.0) + two(2.0)}
)")));
  CHECK(mappings_of(path) == 1);
}

TEST_CASE("ONNX tensors in one external file share its mapping") {
  using namespace onnx;
  const TempDir dir;
  const std::string path = dir.write("w.bin", raw(std::vector(mapped_count, 1.0F)));
  const std::string location =
      field(TensorProto::data_location, 1) +
      field(TensorProto::external_data,
            field(StringEntry::key, "location") + field(StringEntry::value, "w.bin"));
  const std::string graph = field(GraphProto::initializer, tensor_head("a", {4}) + location) +
                            field(GraphProto::initializer, tensor_head("b", {4}) + location) +
                            node("Add", {"a", "b"}, "y") + output("y");
  const Model read = require_valid(read_model(dir.write("m.onnx", model(17, graph))));
  CHECK(mappings_of(path) == 1);
}

}  // namespace
}  // namespace tsrun
