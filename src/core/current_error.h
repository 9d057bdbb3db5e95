#pragma once

#include "core/abort.h"
#include "core/memory_limit.h"

namespace tsrun {

/// In a catch block: whatever was thrown, worded for the user.
inline ErrorList current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return ErrorList(errors_in(error));
  } catch (const Abort& abort) {
    return ErrorList({abort.error()});
  } catch (const std::bad_alloc&) {
    return ErrorList(
        {Error("out of memory").as(Error::Kind::Runtime).hint(memory_budget().text())});
  } catch (const std::exception& error) {
    return ErrorList({Error("internal error: ", error.what())
                          .as(Error::Kind::Runtime)
                          .hint("this is a fault in tsrun; please report it")});
  }
}

}  // namespace tsrun
