// Writes each GraphDef text that it is given in binary form, to FILE.pb. seeds.py needs those, and
// tsrun exports only the text.

#include <span>

#include "formats/graphdef/text.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): it fails the script
  for (const std::string path : std::span(argv, argc).subspan(1)) {
    const tsrun::Bytes bytes = tsrun::graphdef::encode_text(tsrun::read_source(path));
    tsrun::write_file(path + ".pb", {bytes.view()});
  }
}
