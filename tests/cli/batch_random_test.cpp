#include <set>

#include "tests/support/work_folder.h"

using namespace tsrun;

TEST_CASE("each row of batch has its own random values, at any batch size and in any shard") {
  const WorkFolder folder;
  folder.write("m.yaml", R"(
inputs: {x: 'float32[N, 1]'}
constants: {once: 'uniform([])'}
functions: {'add(total, row)': 'total + uniform([])'}
nodes:
  noise: x + uniform([N, 1])
  fixed: once + x
  looped: scan(add, init=0.0, over=range(2))[0]
)");
  folder.write("rows.jsonl", repeated("[0]\n", 20));
  const std::vector<std::string> lines = split(folder.succeeds("batch m.yaml rows.jsonl"), '\n');
  CHECK(std::set(lines.begin(), lines.end()).size() == 21);
  for (const char* size : {"1", "3", "16"})
    CHECK(split(folder.succeeds(cat("batch m.yaml rows.jsonl --batch-size ", size)), '\n') ==
          lines);
  const std::vector<std::string> shard =
      split(folder.succeeds("batch m.yaml rows.jsonl --shard 2/3"), '\n');
  for (std::size_t i = 0; i + 1 < shard.size(); ++i) CHECK(shard[i] == lines.at(1 + 3 * i));
  const std::vector<std::string> fixed =
      split(folder.succeeds("batch m.yaml rows.jsonl -f fixed"), '\n');
  CHECK(std::set(fixed.begin(), fixed.end()).size() == 2);
}
