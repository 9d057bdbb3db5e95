// Where the rows of training come from, and in which order.

#include <doctest/doctest.h>

#include <numeric>

#include "io/tensors/stored_rows.h"
#include "io/tensors/tensor_files.h"
#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tools/train/row_order.h"

using namespace tsrun;

namespace {

std::vector<std::int64_t> epoch_order(std::int64_t rows, std::int64_t seed, std::int64_t epoch) {
  const RowOrder order(rows, seed, epoch);
  std::vector<std::int64_t> all(rows);
  for (std::int64_t place = 0; place < rows; ++place) all[place] = order[place];
  return all;
}

/// Its variable depends on each row that it sees, and on their order.
struct RowTally {
  Outcome train(std::vector<std::string> more) const {
    more.insert(more.begin(), {"train", model});
    return tsrun_with(std::move(more));
  }
  std::string tally(std::vector<std::string> more) const {
    more.insert(more.end(), {"--save", folder.path("saved")});
    CHECK(train(more).err == "");
    return tsrun_with({model, "--restore", folder.path("saved"), "-f", "tally"}).out;
  }

  TempDir folder;
  std::string model = folder.write("model.yaml", R"(
inputs:
  x: int64[N, ?]
  y: int64[N]
  weight: {type: 'int64[N]', default: ones_like(y)}
variables: {tally: {dtype: int64, data: 0}}
nodes:
  step: assign(tally, tally * 10 + sum(sum(x, axis=1) * y * weight))
)");
};

}  // namespace

TEST_CASE("each epoch has an order of its own, which the seed fixes") {
  for (const std::int64_t rows : {std::int64_t{50}, RowOrder::most_listed + 77}) {
    std::vector<std::int64_t> order = epoch_order(rows, 1, 0);
    CHECK(order == epoch_order(rows, 1, 0));
    CHECK(order != epoch_order(rows, 1, 1));
    CHECK(order != epoch_order(rows, 2, 0));
    std::vector<bool> is_taken(rows);
    for (const std::int64_t row : order) is_taken.at(row) = true;
    CHECK(std::ranges::count(is_taken, true) == rows);
  }
}

TEST_CASE("in a long order, a row tells nothing of the next") {
  constexpr std::int64_t rows = 5'000'000'000;
  constexpr std::int64_t parts = 10;
  constexpr std::int64_t pairs = 100'000;
  const RowOrder order(rows, 3, 0);
  std::vector<double> counts(parts * parts);
  for (std::int64_t i = 0; i < pairs; ++i)
    ++counts[order[2 * i] * parts / rows * parts + order[2 * i + 1] * parts / rows];
  constexpr double expected = double{pairs} / parts / parts;
  double chi_squared = 0;
  for (const double count : counts)
    chi_squared += (count - expected) * (count - expected) / expected;
  CHECK(chi_squared < 150);  // Of 99 degrees of freedom; chance passes that once in 1400 times.
}

TEST_CASE("a whole table or archive feeds the inputs by name") {
  const RowTally job;
  const std::string table = job.folder.write("rows.csv", "a,y,b\n1,1,2\n0,2,2\n3,1,2\n");
  const Tensor x = Tensor::of<std::int32_t>({3, 2}, {1, 2, 0, 2, 3, 2});
  const Tensor y = Tensor::of<std::uint8_t>({3}, {1, 2, 1});
  const auto in_order = [&](std::vector<std::string> data) {
    data.insert(data.end(), {"--batch-size=1", "--no-shuffle"});
    return job.tally(std::move(data));
  };
  CHECK(in_order({"--data", table}) == "tally: int64[] = 345\n");
  CHECK(in_order({"--data", table, "--data", "x=@" + table + ":b"}) == "tally: int64[] = 242\n");
  CHECK(in_order({"--data", job.folder.write("k=v/w.csv", "x,weight,y\n1,7,1\n")}) ==
        "tally: int64[] = 7\n");
  CHECK(in_order({"--data", job.folder.write("x.csv", "x\n1\n2\n"), "-i", "y=[3]"}) ==
        "tally: int64[] = 36\n");
  for (const char* name : {"rows.npz", "rows.safetensors"}) {
    write_tensors(job.folder.path(name), {{"y", y}, {"notes", Tensor::scalar(1.0F)}, {"x", x}});
    CHECK(in_order({"--data", job.folder.path(name)}) == "tally: int64[] = 345\n");
  }
  write_tensors(job.folder.path("x.npy"), {{"x", x}});
  write_tensors(job.folder.path("y.npy"), {{"y", y}});
  CHECK(in_order({"--data", job.folder.path("y.npy"), "--data", job.folder.path("x.npy")}) ==
        "tally: int64[] = 345\n");

  write_tensors(job.folder.path("other.npz"), {{"x", x}, {"Y", y}});
  check_contains(job.train({"--data", job.folder.path("other.npz")}).err,
                 "no tensor for the input 'y'\n  hint: did you mean 'Y'?");
  check_contains(job.train({"--data", job.folder.path("rows.npz"), "--data", table}).err,
                 "an earlier file has the data for 'y' already");
  check_contains(
      job.train({"--data", table, "--eval-data", job.folder.write("held.csv", "a,y,c\n1,1,2\n")})
          .err,
      "is trained on the columns a, b");
}

TEST_CASE("data that is larger than the memory limit trains alike from each format, and resumes") {
  const RowTally job;
  constexpr std::int64_t rows = 90'000;
  constexpr std::int64_t width = 100;
  Tensor x({DType::Int64, {rows, width}});
  Tensor y({DType::Int64, {rows}});
  std::iota(y.elements<std::int64_t>().begin(), y.elements<std::int64_t>().end(), 0);
  std::vector<std::int64_t> row_sums(rows);
  for (std::int64_t i = 0; i < rows * width; ++i)
    row_sums[i / width] += x.elements<std::int64_t>()[i] = i % 7;
  std::uint64_t tally = 0;
  const RowOrder order(rows, 0, 0);
  for (std::int64_t place = 0; place < rows; ++place)
    tally = tally * (place % 500 == 0 ? 10 : 1) + row_sums[order[place]] * order[place];
  for (const char* name : {"rows.npz", "rows.safetensors", "rows.csv"})
    write_tensors(job.folder.path(name), {{"x", x}, {"y", y}});

  const std::string train =
      "tsrun train model.yaml --batch-size 500 --memory-limit 16MiB --save saved ";
  for (const std::string& script :
       {train + "--data rows.npz", train + "--data rows.safetensors", train + "--data rows.csv",
        cat("gzip -1k rows.npz; ", train, "--data rows.npz.gz"),
        cat("cat rows.csv | ", train, "--data -"),
        cat(train, "--data rows.csv --max-steps 17; ", train, "--data rows.npz --restore saved")}) {
    INFO(script);
    const Outcome outcome =
        shell(cat("cd ", job.folder.path(), "; rm -f saved; { ", script,
                  "; } > /dev/null; tsrun model.yaml --restore saved -f tally"));
    CHECK(outcome.err == "");
    CHECK(outcome.out == cat("tally: int64[] = ", static_cast<std::int64_t>(tally), "\n"));
  }
}

TEST_CASE("a large array in Fortran's order gives its rows") {
  const TempDir folder;
  constexpr std::int32_t rows = 800'000;
  std::vector<std::int32_t> elements(std::size_t{3} * rows);
  std::iota(elements.begin(), elements.end(), 0);
  write_tensors(folder.path("x.npy"), {{"x", Tensor::of({rows, 3}, elements)}});
  std::string bytes = folder.read("x.npy");
  const std::string path = folder.write("x.npy", bytes.replace(bytes.find("False"), 5, "True "));
  const StoredRows stored = list_tensors(read_large_file(path), path).at(0).open_rows();
  CHECK(identical(stored.take(Ints{rows - 1, 5}).tensor,
                  Tensor::of<std::int32_t>(
                      {2, 3}, {rows - 1, 2 * rows - 1, 3 * rows - 1, 5, rows + 5, 2 * rows + 5})));
}

TEST_CASE("strings come back from a temporary file") {
  RowSpool spool;
  const std::string filler(small_data_bytes / 2, '.');
  for (const char* word : {"one", "two", "three"})
    spool.add(Tensor::of_strings({2}, {word + filler, ""}));
  const Tensor taken = spool.finish().take(Ints{4, 1, 0}).tensor;
  CHECK(identical(taken, Tensor::of_strings({3}, {"three" + filler, "", "one" + filler})));
}

TEST_CASE("a value in large data that does not fit is reported before the first step") {
  const RowTally job;
  Tensor x = Tensor::zeros({DType::Float32, {1'200'000, 1}});
  x.elements<float>().back() = 0.5F;
  write_tensors(job.folder.path("rows.npz"),
                {{"x", x}, {"y", Tensor::zeros({DType::UInt8, {1'200'000}})}});
  const Outcome outcome = job.train({"--data", job.folder.path("rows.npz"), "--max-steps=1"});
  check_contains(outcome.err, "the value 0.5 at [20351, 0] does not fit int64");
  check_contains(outcome.err, "counts from row 1179648");
}
