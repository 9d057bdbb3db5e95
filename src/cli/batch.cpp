#include "cli/commands.h"

namespace tsrun::cli {

int batch(const Options& /*options*/, const Console& /*console*/) {
  throw Error("not written yet");
}

}  // namespace tsrun::cli
