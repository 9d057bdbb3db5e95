// Small inputs that other tools have got wrong.

#include <doctest/doctest.h>

#include <clocale>

#include "tests/support/command.h"
#include "tests/support/evaluate.h"
#include "tests/support/files.h"

using namespace tsrun;

TEST_CASE("saturating functions do not overflow, in any lane") {
  for (const std::string& device : back_ends) {
    check_examples(
        {{"max(reshape(sigmoid(tile(x, [37])), [37, 5]), axis=0) - [0, 1, 1, 1, 0.5]", "float32",
          "[0, 0, 0, 0, 0]"},
         {"min(reshape(sigmoid(tile(x, [37])), [37, 5]), axis=0)", "float32", "[0, 1, 1, 1, 0.5]"},
         {"softplus(100)", "float32", "100"},
         {"[tanh(x), elu(x), silu(x)][:, 3]", "float32", "[1, 3212, 3212]"}},
        device, "constants: {x: [-1662.0, 88, 89, 3212, 0]}");
  }
}

TEST_CASE("a NaN anywhere makes the maximum and the minimum NaN") {
  for (const std::string& device : back_ends) {
    check_examples(
        {{"[reduce_max([nan, nan, 42]), reduce_max([nan, nan, nan, 42]), reduce_max([2, nan])]",
          "float32", R"(["nan", "nan", "nan"])"},
         {"all(is_nan(min(holes, axis=0)) & is_nan(max(holes, axis=1)))", "bool", "true"},
         {"all(argmax(holes, axis=1) == range(300, dtype=int64))", "bool", "true"},
         {"max(where(range(200000) == 131073, nan, 1.0))", "float32", R"("nan")"}},
        device, "constants:\n  holes: where(eye(300) == 1, nan, 5.0)");
  }
}

TEST_CASE("long float32 sums stay accurate, along any axis") {
  for (const std::string& device : back_ends) {
    check_examples(
        {{"abs(sum(fill([2 ** 24], 0.1)) / 1677721.6 - 1) < 1e-5", "bool", "true"},
         {"abs(sum(fill([2 ** 23, 2], 0.1), axis=0) / 838860.8 - 1) < 1e-5", "bool",
          "[true, true]"},
         {"abs(fill([2 ** 24], 0.1) @ ones([2 ** 24]) / 1677721.6 - 1) < 1e-5", "bool", "true"},
         {"sum(ones([4096], float16))", "float16", "4096"},
         {"mean(fill([4096], cast(100, float16)))", "float16", "100"}},
        device);
  }
}

TEST_CASE("empty tensors keep their shapes") {
  for (const std::string& device : back_ends) {
    Loaded model(
        "inputs: {x: 'float32[N, 3]'}\nnodes:\n  y: relu(x)\n  s: sum(y, axis=0)\n  p: softmax(x) "
        "@ eye(3)",
        device);
    const std::string feeds = "x: {shape: [0, 3], data: []}";
    CHECK(model.fetch("y", feeds) == "float32[0, 3] []");
    CHECK(model.fetch("s", feeds) == "float32[3] [0.0, 0.0, 0.0]");
    CHECK(model.fetch("p", feeds) == "float32[0, 3] []");
  }
}

TEST_CASE("a shape may come from a node") {
  for (const std::string& device : back_ends) {
    Loaded model("nodes:\n  n: 1 + 1\n  y: reshape(range(6), [n, -1])", device);
    CHECK(model.fetch("y") == "int32[2, 3] [[0, 1, 2], [3, 4, 5]]");
    CHECK(model.fetch("y", "n: 3") == "int32[3, 2] [[0, 1], [2, 3], [4, 5]]");
  }
}

TEST_CASE("16-bit floats need no device support") {
  for (const std::string& device : back_ends) {
    check_examples({{"cast([1.5, 2048], float16) + [0.25, 1]", "float16", "[1.75, 2048]"},
                    {"cast([1.5, 256], bfloat16) + [0.25, 1]", "bfloat16", "[1.75, 256]"}},
                   device);
  }
}

TEST_CASE("Fortran-order and big-endian files feed the same matrix") {
  const TempDir folder;
  const auto npy = [&](const std::string& name, const std::string& fields,
                       const std::string& data) {
    std::string header = cat("{", fields, ", 'shape': (2, 3), }");
    header.resize(117, ' ');
    return folder.write(name,
                        cat(std::string("\x93NUMPY\x01\x00\x76\x00", 10), header, "\n", data));
  };
  const std::vector<std::string> files = {
      npy("fortran.npy", "'descr': '<i2', 'fortran_order': True",
          std::string("\1\0\4\0\2\0\5\0\3\0\6\0", 12)),
      npy("big.npy", "'descr': '>i2', 'fortran_order': False",
          std::string("\0\1\0\2\0\3\0\4\0\5\0\6", 12))};
  for (const std::string& device : back_ends) {
    for (const std::string& file : files) {
      CHECK(tsrun_with({"eval", "x + 1", "-i", "x=@" + file, "-d", device}).out ==
            "[[2, 3, 4],\n [5, 6, 7]]\n");
    }
  }
}

TEST_CASE("a German locale changes no number") {
  const TempDir locales;
  const std::string german = cat("LOCPATH=", locales.path(), " LC_ALL=de_DE.UTF-8 ");
  REQUIRE(shell(cat("localedef -i de_DE -f UTF-8 ", locales.path("de_DE.UTF-8"))).code == 0);
  REQUIRE(shell(german + "locale decimal_point").out == ",\n");

  // A driver may adopt the user's locale for the whole process, so do that here too.
  setenv("LOCPATH", locales.path().c_str(), 1);
  REQUIRE(std::setlocale(LC_ALL, "de_DE.UTF-8") != nullptr);
  for (const std::string& device : back_ends) {
    CHECK(tsrun_with({"eval", "x * 0.04 + 0.5", "-i", "x=1.0", "-d", device}).out == "0.54\n");
    CHECK(shell(cat(german, "tsrun eval 'x * 0.04 + 0.5' -i x=1.0 --format csv -d ", device)).out ==
          "result\n0.54\n");
  }
  std::setlocale(LC_ALL, "C");
  unsetenv("LOCPATH");
}
