#pragma once

#include "tests/support/command.h"
#include "tests/support/files.h"

namespace tsrun {

/// Opens a page in headless Chromium, and gives what `script`, the body of an async function,
/// returns. In it $ and $$ find one element and all. Any message on the console fails the test.
inline std::string in_browser(const std::string& page, const std::string& script) {
  const TempDir folder;
  const std::string path = folder.write("page.html", cat(page, R"(<script>
    addEventListener("load", async () => {
      const $ = (selector) => document.querySelector(selector);
      const $$ = (selector) => [...document.querySelectorAll(selector)];
      const answer = await (async () => {)",
                                                         script, R"(})();
      console.log(`ANSWER ${answer}`);
    });</script>)"));
  const Outcome outcome =
      shell(cat("HOME=", folder.path(), " " TSRUN_PYTHON " -B tests/support/browser.py ", path));
  REQUIRE_MESSAGE(outcome.code == 0, cat(outcome.out, outcome.err));
  REQUIRE_MESSAGE(outcome.out.starts_with("ANSWER "), outcome.out);
  return outcome.out.substr(7, outcome.out.size() - 8);
}

}  // namespace tsrun
