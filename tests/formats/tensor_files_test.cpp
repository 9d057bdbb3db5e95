#include "io/tensors/tensor_files.h"

#include "io/document/base64.h"
#include "io/tensors/binary.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace tsrun {
namespace {

using namespace std::string_view_literals;

/// numpy.savez_compressed of "a/b", which is int16 [0, 1, 2], and the complex array "c".
constexpr std::string_view compressed_npz =
    "UEsDBC0AAAAIAAAAIQBqz/JR//////////8HABQAYS9iLm5weQEAEACGAAAAAAAAAEoAAAAAAAAAm+wX6hsQychQxlCt"
    "npJanFykbqWgbpNppK6joJ6WX1RSlJgXn1+UkgoSd0vMKU4FihdnJBakAvkaxjqaOgq1ChQALgYGRgYmBgBQSwMELQAA"
    "AAgAAAAhALKbayj//////////wUAFABjLm5weQEAEACIAAAAAAAAAEcAAAAAAAAAm+wX6hsQychQxlCtnpJanFykbqWg"
    "bpNsoa6joJ6WX1RSlJgXn1+UkgoSd0vMKU4FihdnJBakAvkahjqaOgq1ChQALgYoAABQSwECLQMtAAAACAAAACEAas/y"
    "UUoAAACGAAAABwAAAAAAAAAAAAAAgAEAAAAAYS9iLm5weVBLAQItAy0AAAAIAAAAIQCym2soRwAAAIgAAAAFAAAAAAAA"
    "AAAAAACAAYMAAABjLm5weVBLBQYAAAAAAgACAGgAAAABAQAAAAA=";
/// Gzipped IDX files of uint8: [[1, 2], [3, 255]], and 65536 zeros.
constexpr std::string_view gzipped_idx = "H4sIAAAAAAACA2Ng4GBiYGAAY0Ym5v8Ai5SfVhAAAAA=";
constexpr std::string_view gzipped_zeros =
    "H4sIAAAAAAACA+3BQQ0AAAgAofNn/8Ru5gBqpwkAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAADeAb1JPtMIAAEA";
/// "[1, " and "2]", gzipped apart and then joined.
constexpr std::string_view two_gzip_members =
    "H4sIAAAAAAACA4s21FEAAH6TvhoEAAAAH4sIAAAAAAACAzOKBQDHa3O5AgAAAA==";

/// The header is not padded, so the data is seldom aligned.
std::string npy(std::string_view header, std::string_view data, char version = 1) {
  std::string file = cat("\x93NUMPY", version, '\0');
  append_little_endian<std::uint16_t>(file, header.size());
  return cat(file, version == 1 ? "" : "\0\0"sv, header, data);
}

std::string npy_of(std::string_view descr, std::string_view shape, std::string_view data,
                   std::string_view fortran = "False") {
  return npy(
      cat("{'descr': '", descr, "', 'fortran_order': ", fortran, ", 'shape': ", shape, ", }\n"),
      data);
}

std::string safetensors(std::string_view header, std::string_view data) {
  std::string file;
  append_little_endian<std::uint64_t>(file, header.size());
  return cat(file, header, data);
}

std::string contents(std::string_view bytes, const std::optional<std::string>& key = {}) {
  const TempDir dir;
  return summary(read_tensor(dir.write("data", bytes), key).tensor);
}

Error refusal(std::string_view bytes, const std::optional<std::string>& key = {}) {
  return error_of([&] { contents(bytes, key); });
}

std::vector<NamedTensor> every_kind_of_number() {
  std::vector<NamedTensor> tensors = {{"é/scalar:0", Tensor::scalar(UINT64_MAX)},
                                      {"data", Tensor::zeros({DType::Float32, {0, 3}})},
                                      {"shape", Tensor::of<float>({2}, {-0.0F, 1e-45F})}};
  for (const DType dtype : all_dtypes) {
    if (dtype == DType::String) continue;
    tensors.push_back({cat(dtype), convert(Tensor::of<int>({3, 1}, {1, 0, 1}), dtype)});
  }
  return tensors;
}

TEST_CASE("archives give back what was written, in order") {
  const TempDir dir;
  for (const std::string name : {"a.json", "a.NPZ", "a.safetensors"}) {
    std::vector<NamedTensor> tensors = every_kind_of_number();
    if (name != "a.safetensors") {
      tensors.push_back({"text", Tensor::of_strings({3}, {"é😀", "", "nan"})});
      tensors.push_back({"bytes", Tensor::of_strings({}, {std::string("\xff\0a", 3)})});
    }
    write_tensors(dir.path(name), tensors);
    const std::vector<NamedLiteral> read = read_tensors(dir.path(name));
    REQUIRE(read.size() == tensors.size());
    for (std::size_t i = 0; i < read.size(); ++i) {
      CHECK(read[i].name == tensors[i].name);
      CHECK_MESSAGE(identical(read[i].literal.tensor, tensors[i].tensor),
                    cat(name, " ", read[i].name));
    }
    write_tensors(dir.path(name), {});
    CHECK(read_tensors(dir.path(name)).empty());
  }
}

TEST_CASE(".npy is written as NumPy writes it") {
  const TempDir dir;
  write_tensors(dir.path("x.npy"), {{"ignored", Tensor::of<std::int16_t>({2}, {1, 2})}});
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  CHECK(dir.read("x.npy") == npy(header + "\n", "\1\0\2\0"sv));
  CHECK(read_tensors(dir.path("x.npy")).at(0).name == "x");
}

TEST_CASE(".npy is read in every layout") {
  CHECK(contents(npy_of("|u1", "(2, 3)", "\1\4\2\5\3\6", "True")) ==
        "uint8[2, 3] [[1, 2, 3], [4, 5, 6]]");
  CHECK(contents(npy_of("|S1", "(2, 2)", "acbd", "True")) ==
        R"(string[2, 2] [["a", "b"], ["c", "d"]])");
  CHECK(contents(npy_of(">i2", "(2L,)", "\1\0\0\1"sv)) == "int16[2] [256, 1]");
  CHECK(contents(npy_of(">U2", "()", "\0\0\0\xe9\0\0\0\0"sv)) == R"(string[] "é")");
  CHECK(contents(npy_of("<V2", "()", "\x80\x3f")) == "bfloat16[] 1.0");
  CHECK(contents(npy_of("|b1", "(2,)", "\7\0"sv)) == "bool[2] [true, false]");
  CHECK(contents(npy(R"({"shape":(),"fortran_order":False,"descr":"<i4"})", "\5\0\0\0"sv, 3)) ==
        "int32[] 5");
}

TEST_CASE("compressed files are unpacked") {
  CHECK(contents(*from_base64(gzipped_idx)) == "uint8[2, 2] [[1, 2], [3, 255]]");
  CHECK(contents(*from_base64(gzipped_zeros)).starts_with("uint8[65536] [0, 0,"));
  CHECK(contents(*from_base64(two_gzip_members)) == "int64[2] [1, 2]");
  CHECK(contents(*from_base64(compressed_npz), "a/b") == "int16[3] [0, 1, 2]");
}

TEST_CASE("a key picks from an archive") {
  const std::string archive = *from_base64(compressed_npz);
  check_says(refusal(archive), "holds 2 tensors: a/b, c");
  check_says(refusal(archive, "a/d"), "did you mean 'a/b'?");
  check_says(refusal(archive, "c"), "tensor 'c': the NumPy dtype '<c8' (complex numbers)");
  check_says(refusal("[1]", "a"), "leave the key out");
  CHECK(contents(R"({"only": [1]})") == "int64[1] [1]");
}

TEST_CASE("tensors may have the names of a tensor's own keys") {
  const std::string text = R"({"shape": [1, 2], "data": [5, 6]})";
  const TempDir dir;
  CHECK(read_tensors(dir.write("feeds.json", text)).size() == 2);
  CHECK(contents(text) == "int64[1, 2] [[5, 6]]");
  CHECK(contents(text, "data") == "int64[2] [5, 6]");
}

TEST_CASE("a bad file is named, with the cause") {
  const std::string slot = R"({"dtype":"U8","shape":[2],"data_offsets":[0,2]})";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "data: error: the file is empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"one two\nthree\n", "not a tensor file"},
      {"\x80\4\x95", "Python pickle"},
      {npy_of("<f4", "(2, 3)", "1234"),
       "truncated: the data of float32[2, 3] needs 24 bytes, but there are 4"},
      {npy_of("|u1", "(1,)", "12"), "too much data"},
      {npy_of("<f4", "(4294967296, 4294967296)", ""), "too many elements"},
      {npy_of("<U4000000000", "(72057594037927936,)", ""), "too large"},
      {npy_of("|S0", "(99999999999,)", ""), "not supported"},
      {npy_of("|O", "(1,)", ""), "pickled"},
      {npy("{'descr': [('a', '<i4')], 'shape': ()}", ""), "structured arrays"},
      {npy("{'descr': '<i4'}", ""), "header is corrupt"},
      {safetensors(cat(R"({"a":)", slot, "}"), "1"), "needs 2 bytes, but there are 1"},
      {safetensors(cat(R"({"a":)", slot, R"(,"b":)", slot, "}"), "12"), "starts at byte 0"},
      {safetensors(cat(R"({"a":)", slot, R"(,"a":)", slot, "}"), "12"), "duplicate key 'a'"}};
  for (const auto& [bytes, report] : cases) check_says(refusal(bytes), report);
}

TEST_CASE("a changed byte in an .npz fails its checksum") {
  const TempDir dir;
  write_tensors(dir.path("a.npz"), {{"a", Tensor::of_strings({}, {"\xffmark"})}});
  std::string bytes = dir.read("a.npz");
  bytes[bytes.find("mark")] = 'd';
  check_says(refusal(bytes), "checksum");
}

TEST_CASE("every truncation is refused, and no changed byte does worse") {
  const TempDir dir;
  std::vector<std::string> files = {*from_base64(compressed_npz), *from_base64(gzipped_idx),
                                    npy_of("<U1", "(1, 1)", "a\0\0\0"sv, "True"),
                                    std::string("\0\0\x0b\1\0\0\0\1\0\7", 10)};
  for (const char* name : {"a.npy", "a.npz", "a.safetensors"}) {
    write_tensors(dir.path(name), {{"a", Tensor::of<float>({2, 1}, {1, 2})}});
    files.push_back(dir.read(name));
  }
  const auto is_refused = [&](std::string_view bytes) {
    std::filesystem::remove(dir.path("data"));
    try {
      read_tensors(dir.write("data", bytes));
      return false;
    } catch (const Error& error) {
      // A runtime error would mean that a size in the file was trusted.
      if (error.kind() != Error::Kind::BadInput) throw;
      return true;
    }
  };
  for (const std::string& whole : files) {
    for (std::size_t at = 0; at < whole.size(); ++at) {
      CHECK_MESSAGE(is_refused(whole.substr(0, at)), printable(whole.substr(0, at)));
      for (const int flip : {0x01, 0x08, 0xff}) {
        std::string changed = whole;
        changed[at] = static_cast<char>(changed[at] ^ flip);
        CHECK_NOTHROW(is_refused(changed));
      }
    }
  }
}

TEST_CASE("what a format cannot hold is refused before anything is written") {
  check_says(error_of([] { check_tensor_output("out.txt", 1); }), ".npz, .png, .wav, .json, .csv");
  check_says(error_of([] { check_tensor_output("out.npy", 2); }), "holds exactly one");
  CHECK_NOTHROW(check_tensor_output("OUT.Csv", 2));
  const TempDir dir;
  const NamedTensor text = {"s", Tensor::of_strings({}, {std::string("a\0", 2)})};
  check_says(error_of([&] { write_tensors(dir.path("a.safetensors"), {text}); }),
             "cannot hold strings");
  check_says(error_of([&] { write_tensors(dir.path("a.npy"), {text}); }), "ends in a zero byte");
  CHECK(std::filesystem::is_empty(dir.path()));
}

}  // namespace
}  // namespace tsrun
