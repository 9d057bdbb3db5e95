#include "cli/commands.h"

namespace tsrun::cli {

int diff(const Options& /*options*/, const Console& /*console*/) { throw Error("not written yet"); }

}  // namespace tsrun::cli
