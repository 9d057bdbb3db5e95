#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "io/text/encoding.h"
#include "tests/support/files.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

TEST_CASE("read_file reads empty, small and mapped files") {
  const TempDir dir;
  for (const std::size_t size : {0, 5, 1 << 20}) {
    const std::string bytes(size, 'x');
    CHECK((read_file(dir.write("a", bytes)).view() == bytes));
  }
}

TEST_CASE("a pipe is written in place and read to its end") {
  const TempDir dir;
  const std::string pipe = dir.path("pipe");
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  const std::string half(100'000, 'x');
  const std::jthread writer([&] { write_file(pipe, {half, half}); });
  CHECK(read_file(pipe).size == 200'000);
  CHECK(fs::is_fifo(pipe));
}

TEST_CASE("read_file explains missing files and folders") {
  const TempDir dir;
  dir.write("model.yaml", "");
  for (const char* name : {"modle.yaml", "model", "model.safetensors"}) {
    const Error error = error_of([&] { read_file(dir.path(name)); });
    CHECK(error.kind() == Error::Kind::Missing);
    check_says(error, cat("did you mean '", dir.path("model.yaml"), "'?"));
  }
  check_says(error_of([&] { read_file(dir.path("no/a")); }), "there is no folder");
  check_says(error_of([&] { read_file(dir.path()); }), "it is a folder");
}

TEST_CASE("decode_source gives the same text from every encoding") {
  for (const std::string_view bytes :
       {"a\xe2\x82\xac"sv, "\xef\xbb\xbf\x61\xe2\x82\xac"sv, "\xff\xfe\x61\0\xac\x20"sv,
        "\xfe\xff\0a\x20\xac"sv, "a\0\xac\x20"sv, "\0a\x20\xac"sv, "a\0\0\0\xac\x20\0\0"sv,
        "\xff\xfe\0\0a\0\0\0\xac\x20\0\0"sv, "\0\0\xfe\xff\0\0\0a\0\0\x20\xac"sv, "a\x80"sv}) {
    CAPTURE(printable(bytes));
    CHECK(decode_source("t", bytes)->text == "a€");
  }
  CHECK(decode_source("t", "\xff\xfe\x3d\xd8\x00\xde"sv)->text == "😀");
}

TEST_CASE("decode_source reads long Windows-1252 with its unassigned bytes") {
  const std::string filler(40'000, 'x');
  CHECK((decode_source("t", cat("\x9c\x81", filler, "\xe9\x9d"))->text ==
         cat("œ\ufffd", filler, "é\ufffd")));
}

TEST_CASE("encode_like keeps the encoding and the mark of a file, if they can hold the text") {
  CHECK(encode_like("a", "é") == "é");
  CHECK(encode_like("\ufeffa", "é") == "\ufeffé");
  CHECK(encode_like("\xff\xfe\x61\0"sv, "€") == "\xff\xfe\xac\x20");
  CHECK(encode_like("\0a"sv, "€") == "\x20\xac");
  CHECK(encode_like("a\0\0\0"sv, "€") == "\xac\x20\0\0"sv);
  CHECK(encode_like("a\xe9", "€") == "\x80");
  CHECK(encode_like("a\xe9", "€Ж") == "€Ж");
}

TEST_CASE("decode_source points at damaged text") {
  const auto error = [](std::string_view bytes) {
    return error_of([&] { decode_source("t", bytes); });
  };
  check_says(error("é\nab\xe9"), "t:2:3: error: the byte \\xe9 is not valid UTF-8");
  check_says(error("\xff\xfe\x61\0b"sv), "t:1:2: error: this UTF-16 text ends in the middle");
  check_says(error("\xff\xfe\x3d\xd8\x61\0"sv), "has an invalid character");
  check_says(error("\x89PNG\r\n\x1a\n\0\0\0"sv), "t: error: this is a binary file");
}

TEST_CASE("beside resolves a path against the file that names it") {
  CHECK(beside("models/a.yaml", "w.npy") == "models/w.npy");
  CHECK(beside("models/a.yaml", "/data/w.npy") == "/data/w.npy");
  CHECK(beside("<stdin>", "w.npy") == "w.npy");
  CHECK(beside("/dev/stdin", "w.npy") == "w.npy");
  CHECK(beside("a.yaml", "-") == "./-");
}

TEST_CASE("write_file keeps links and permissions") {
  const TempDir dir;
  fs::create_symlink("real", dir.path("link"));
  write_file(dir.path("link"), {"old"});
  fs::permissions(dir.path("real"), fs::perms::owner_all);
  write_file(dir.path("link"), {"n", "ew"});
  CHECK(fs::is_symlink(dir.path("link")));
  CHECK(dir.read("real") == "new");
  CHECK(fs::status(dir.path("real")).permissions() == fs::perms::owner_all);
}

TEST_CASE("a failed write leaves the old file whole and nothing else") {
  const TempDir dir;
  const std::string path = dir.write("a", "old");
  rlimit original = {};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit tiny = {4, original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  const Error error = error_of([&] { write_file(path, {"far too long"}); });
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);

  CHECK(error.kind() == Error::Kind::Runtime);
  CHECK(dir.read("a") == "old");
  CHECK(std::distance(fs::directory_iterator(dir.path()), {}) == 1);
  check_says(error_of([&] { write_file(dir.path("no/a"), {}); }), "there is no folder");
  check_says(error_of([&] { write_file(dir.path(), {}); }), "it is a folder");
}

}  // namespace
}  // namespace tsrun
