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
      console.log(`ANSWER ${answer} END`);
    });</script>)"));
  // No name resolves, so neither the page nor the browser can reach a network.
  const Outcome outcome = shell(cat(
      "chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
      "--window-size=1300,1000 "
      "--host-resolver-rules='MAP * ~NOTFOUND' --enable-logging=stderr --virtual-time-budget=5000 "
      "--user-data-dir=",
      folder.path("profile"), " --dump-dom file://", path));
  REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
  std::vector<std::string> messages = split(outcome.err, '\n');
  std::erase_if(messages,
                [](const std::string& line) { return line.find(":CONSOLE") == std::string::npos; });
  REQUIRE_MESSAGE(messages.size() == 1, join(messages, "\n"));
  const std::size_t start = messages[0].find("ANSWER ");
  REQUIRE_MESSAGE(start != std::string::npos, messages[0]);
  return messages[0].substr(start + 7, messages[0].rfind(" END") - start - 7);
}

}  // namespace tsrun
