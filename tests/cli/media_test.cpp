// Lines of text, folders, sound files and carried results, on the command line.

#include "tests/support/work_folder.h"

namespace tsrun {
namespace {

class MediaFolder : public WorkFolder {
 public:
  MediaFolder() {
    write("tokenizer.json", R"({"model": {"vocab": {"<unk>": 0, "a": 1, "b": 2}}, "padding": null,
                                "pre_tokenizer": {"type": "Whitespace"}})");
    write("echo.yaml", "inputs: {text: 'string[N]'}\nnodes: {size: 'to_bytes(text)[1]'}");
    write("words.yaml", R"(
inputs: {text: 'string[N]'}
constants:
  vocabulary: {file: tokenizer.json, raw: true}
  positions: [1, 10, 100]
nodes:
  ids, mask, type_ids: tokenize(lower(text), vocabulary)
  code: sum(cast(ids * mask, int32) * positions[:shape(ids)[1]], axis=1)
outputs: [code]
)");
    write("middle.yaml", R"(
inputs: {image: 'uint8[H, W, 3]'}
nodes: {pixel: 'center_crop(resize_image(image, 2), 1)[0, 0]', height: H + 0}
)");
  }

  void draw(const std::string& name, const std::string& shape, int level) const {
    write(name, "");
    succeeds(cat("eval 'cast(fill(", shape, ", ", level,
                 "), uint8)' -o drawn.png && mv drawn.png '", name, "'"));
  }
};

TEST_CASE("each line of a text file is a row, however the file was saved") {
  const MediaFolder folder;
  const std::string wanted = "{\"size\": 4}\n{\"size\": 0}\n{\"size\": 3}\n";
  for (const char* text : {"a,\"1\n\n\xc3\xa9 \n",
                           "\xef\xbb\xbf"
                           "a,\"1\r\n\r\n\xc3\xa9 "}) {
    folder.write("rows.txt", text);
    CHECK(folder.succeeds("batch echo.yaml rows.txt") == wanted);
    CHECK(folder.succeeds("batch echo.yaml --input-format lines < rows.txt") == wanted);
  }
  CHECK(folder.succeeds("batch echo.yaml rows.txt --keep text --shard 1/3") ==
        "{\"text\": \"a,\\\"1\", \"size\": 4}\n");
  folder.write("old.txt", "a\ncaf\xe9\n");
  check_contains(
      folder.fails("batch echo.yaml old.txt", 2, "old.txt:2: error: the text is not UTF-8"),
      "iconv");
  folder.write("table.txt", "id,text\n7,abc\n");
  CHECK(folder.succeeds("batch echo.yaml table.txt --keep id") == "{\"id\": \"7\", \"size\": 3}\n");
  folder.fails("batch middle.yaml rows.txt --input-format lines", 2, "feeds a string");
}

TEST_CASE("texts are tokenized ahead, and each row gets what it would get alone") {
  const MediaFolder folder;
  folder.write("rows.txt", repeated("A b\nb\n\nb a a\n", 300));
  const std::string wanted =
      repeated("{\"code\": 21}\n{\"code\": 2}\n{\"code\": 0}\n{\"code\": 112}\n", 300);
  for (const char* options : {"--threads 1", "--threads 3", "--batch-size 1", "--check-numerics"})
    CHECK(folder.succeeds(cat("batch words.yaml rows.txt ", options)) == wanted);
  CHECK(folder.succeeds("batch words.yaml rows.txt -f ids -f text --shard 1/1200") ==
        "{\"ids\": [1, 2], \"text\": \"A b\"}\n");
}

TEST_CASE("each text of a table is prepared as its own") {
  const MediaFolder folder;
  folder.write("rows.csv", "text\na b\nb\nb a a\n");
  folder.succeeds("batch echo.yaml rows.csv --keep text -o rows.parquet");
  for (const char* rows : {"rows.csv", "rows.parquet"})
    CHECK(folder.succeeds(cat("batch words.yaml ", rows)) ==
          "{\"code\": 21}\n{\"code\": 2}\n{\"code\": 112}\n");
}

TEST_CASE("a bad tokenizer is the fault of the model, and a byte past 255 that of its row") {
  const MediaFolder folder;
  folder.write("rows.txt", "a\nb\n");
  folder.write("bad.yaml",
               "inputs: {text: string}\nnodes: {ids: 'tokenize(text, \"tokenizer.json\")'}");
  folder.fails("batch bad.yaml rows.txt --keep-going", 2, "raw: true");
  folder.fails("eval 'from_bytes([104, 300])'", 2, "300");
}

TEST_CASE("what is carried is not prepared ahead, and no column feeds it") {
  const MediaFolder folder;
  folder.write("rows.csv", "text,said\nab,x\nc,y\n");
  folder.write("history.yaml", R"(
inputs: {text: 'string[]', said: 'string[]'}
nodes: {all: 'join([said, text])', size: 'to_bytes(all)[1]'}
)");
  const std::string command = "batch history.yaml rows.csv --carry all=said -i said=four";
  CHECK(folder.succeeds(command) == "{\"size\": 6}\n{\"size\": 7}\n");
  folder.fails(command + " --columns said=said", 2, "both --carry and");
}

TEST_CASE("a text that is too long for the model names its row, and what to do") {
  const MediaFolder folder;
  folder.write("rows.txt", "a\na a a a\nb\n");
  check_contains(folder.fails("batch words.yaml rows.txt", 2, "rows.txt:2: error"), "max_length");
  check_contains(folder.fails("batch words.yaml rows.txt --keep-going", 1, "\"line\": 2}"),
                 "{\"code\": 2}");
  folder.fails("run words.yaml -i 'text=[a a a a]'", 2, "max_length");
}

TEST_CASE("a string input takes the bytes of a file that holds no tensor") {
  const MediaFolder folder;
  const auto size_of_file = [&](const std::string& name, std::string_view bytes) {
    folder.write(name, bytes);
    return folder.succeeds("run echo.yaml -i text=@" + name);
  };
  CHECK(size_of_file("notes.txt", "1,2\n3,4\n") == "size: int64[1] = [8]\n");
  CHECK(size_of_file("marked.txt", "\xef\xbb\xbfok") == "size: int64[1] = [2]\n");
  CHECK(size_of_file("empty", "") == "size: int64[1] = [0]\n");
  CHECK(size_of_file("map.json", R"({"a": {"b": 1}})") == "size: int64[1] = [15]\n");
  CHECK(size_of_file("list.json", R"(["a", "bc"])") == "size: int64[2] = [1, 2]\n");
}

TEST_CASE("the pictures under a folder are rows, in order, whatever their size and channels") {
  const MediaFolder folder;
  folder.draw("photos/b/grey.png", "[4, 6]", 10);
  folder.draw("photos/b.PNG", "[9, 3, 4]", 20);
  folder.draw("photos/a.png", "[2, 2, 3]", 30);
  folder.draw("photos/.thumbnails/a.png", "[2, 2]", 0);
  folder.write("photos/notes.txt", "no row");
  folder.sh("ln -s .. photos/b/up");
  const std::string wanted = R"({"path": "a.png", "pixel": [30, 30, 30], "height": 2}
{"path": "b.PNG", "pixel": [20, 20, 20], "height": 9}
{"path": "b/grey.png", "pixel": [10, 10, 10], "height": 4}
)";
  CHECK(folder.succeeds("batch middle.yaml photos") == wanted);
  CHECK(folder.succeeds("batch middle.yaml photos/ --threads 1") == wanted);

  folder.write("photos/a2.png", folder.read("photos/a.png").substr(0, 40));
  folder.write("photos/c.heic", "");
  folder.fails("batch middle.yaml photos", 2, "photos/a2.png: error: cannot decode the PNG image");
  const std::string all =
      folder.fails("batch middle.yaml photos --keep-going", 1, R"({"path": "a2.png", "error")");
  check_contains(all, wanted.substr(wanted.find('\n')));
  check_contains(all, ".heic files are not read");
}

TEST_CASE("a grey picture fits an input without an axis for channels") {
  const MediaFolder folder;
  folder.draw("photos/grey.png", "[5, 6]", 10);
  folder.draw("colour.png", "[5, 6, 3]", 10);
  const auto write_model = [&](std::string_view type) {
    folder.write("m.yaml", cat("inputs: {x: 'int32", type, "'}\nnodes: {total: sum(x)}"));
  };
  for (const char* type : {"[N, 5, 6]", "[N, 1, 5, 6]", "[1, 1, 5, 6]", "[H, W]", "[H, W, C]"}) {
    write_model(type);
    CHECK(folder.succeeds("batch m.yaml photos") == "{\"path\": \"grey.png\", \"total\": 300}\n");
  }
  write_model("[H, W]");
  folder.fails("m.yaml -i x=@colour.png", 2, "[5, 6, 3]");
}

TEST_CASE("sound goes out to a WAV file, and comes in as samples or as bytes") {
  const MediaFolder folder;
  folder.write("sounds/.keep", "");
  folder.succeeds("eval '[[0.5, 0], [0.25, -0.25]]' -o sounds/a.wav --sample-rate 8000");
  folder.succeeds("eval 'encode_wav(x, 8000)' -i x=@sounds/a.wav -o again.wav");
  CHECK(folder.read("again.wav") == folder.read("sounds/a.wav"));
  folder.write("mono.yaml", "inputs: {x: 'float32[T]'}\nnodes: {y: x}");
  folder.write("bytes.yaml",
               "inputs: {x: string}\nnodes: {y: 'decode_audio(x, channels=1)[:, 0]'}");
  for (const char* model : {"mono.yaml", "bytes.yaml"})
    CHECK(folder.succeeds(cat("batch ", model, " sounds")) ==
          "{\"path\": \"a.wav\", \"y\": [0.25, 0.0]}\n");
  folder.fails("eval '[0.5]' -o b.wav", 2, "add --sample-rate");
  folder.fails("eval '[0.5]' -o b.npy --sample-rate 8000", 2, "is for -o FILE.wav");
  CHECK(!folder.has("b.wav"));
}

TEST_CASE("--carry feeds a result to the next row") {
  const MediaFolder folder;
  folder.write("sum.yaml", R"(
inputs:
  x: int32[L]
  seen: {type: 'int32[S]', default: [100]}
  count: int32[]
nodes: {all: 'concat([seen, 6 // x])', total: sum(all), counted: count + 1}
)");
  folder.write("rows.jsonl", "[6]\n[3, 2]\n[0]\n[1]\n");
  const Outcome outcome =
      folder.tsrun("batch sum.yaml rows.jsonl -f total --carry all=seen --keep-going");
  CHECK(outcome.out.starts_with("{\"total\": 101}\n{\"total\": 106}\n{\"error\""));
  CHECK(outcome.out.ends_with("{\"total\": 112}\n"));
  folder.write("empty.jsonl", "{}\n{}\n");
  CHECK(folder.succeeds("batch sum.yaml empty.jsonl -f counted --carry counted=count -i count=5") ==
        "{\"counted\": 6}\n{\"counted\": 7}\n");
  folder.fails("batch sum.yaml rows.jsonl --carry counted=count", 2, "no value for the first row");
  folder.fails("batch sum.yaml rows.jsonl --carry all=seen --shard 1/2", 2, "--shard");
  folder.fails("batch sum.yaml rows.jsonl --carry al=seen", 2, "did you mean 'all'?");
}

}  // namespace
}  // namespace tsrun
