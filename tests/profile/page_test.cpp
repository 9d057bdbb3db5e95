#include "tests/support/browser.h"

using namespace tsrun;

namespace {

/// The page that a command writes, given the option that ends it.
std::string page_from(const std::string& command, int code = 0) {
  const TempDir folder;
  const Outcome outcome = shell(cat(command, " ", folder.path("page.html")));
  REQUIRE_MESSAGE(outcome.code == code, outcome.err);
  return folder.read("page.html");
}

const std::string training =
    "tsrun train models/linear_regression.yaml --data x=@models/line.csv --data "
    "y=@models/line.csv ";

}  // namespace

TEST_CASE("the page sorts its table, and selects a kernel in every view") {
  const std::string page = page_from(
      "tsrun bench models/fusion.yaml --random-feeds --dim N=64 --runs 3 -d opencl --profile-out");
  for (const char* reference : {" src=", "@import", "url(", "https:"})
    CHECK(page.find(reference) == std::string::npos);
  CHECK(in_browser(page, R"(
    const rows = () => $$("#kernels tbody tr").map((row) => row.dataset.kernel).join(" ");
    const sortBy = (title) => $$("#kernels th").find((th) => th.textContent === title).click();
    const seen = [];
    for (const title of ["kernel", "kernel", "nodes"]) {
      sortBy(title);
      seen.push(rows());
    }
    sortBy("time");
    const times = rows().split(" ").map((name) => kernels.find((one) => one.name === name).total_ms);
    seen.push(times[0] >= times[1] && times[1] >= times[2]);
    for (const target of ['tr[data-kernel="k1"]', '#graph [data-kernel="k0"]', 'circle[data-kernel="k2"]']) {
      $(target).dispatchEvent(new MouseEvent("click"));
      seen.push($("#details h2").firstChild.data, $$(".selected").map((one) => one.tagName).join(" "));
    }
    seen.push($("#details dd:last-child").textContent, $$("#transfers tbody tr").length);
    return seen.join("|");
  )") == "k0 k1 k2|k2 k1 k0|k0 k1 k2|true|Kernel k1|circle g TR|Kernel k0|circle g TR|Kernel k2|"
         "circle g TR|peaks|5");
}

TEST_CASE("a click on the timeline selects a kernel, and a drag zooms") {
  const std::string page =
      page_from("tsrun models/fusion.yaml --random-feeds --dim N=64 --profile-out");
  CHECK(in_browser(page, R"(
    const canvas = $("canvas");
    const { left, top, width } = canvas.getBoundingClientRect();
    const send = (type, x) =>
      canvas.dispatchEvent(new PointerEvent(type, { clientX: left + x, clientY: top + 60, buttons: 1 }));
    const selected = new Set();
    for (let x = 80; x < width; ++x) {
      send("pointerdown", x);
      send("pointerup", x);
      selected.add($("tr.selected").dataset.kernel);
    }
    const before = canvas.toDataURL();
    send("pointerdown", 200);
    send("pointermove", 400);
    send("pointerup", 400);
    const zoomed = canvas.toDataURL();
    $$("#timeline button")[1].click();
    return [selected.size, zoomed !== before, canvas.toDataURL() === before];
  )") == "3,true,true");
}

TEST_CASE("a page without kernels opens too") {
  CHECK(in_browser(page_from("tsrun eval 1 --profile-out"),
                   R"(return $$("section").map((one) => one.id);)") == "stages,timeline");
}

TEST_CASE("training draws its curves, alone or with a profile, and also when it diverges") {
  const std::string held_out = "--eval-data x=@models/line.csv --eval-data y=@models/line.csv ";
  const std::string count = R"(
    return [$$(".chart").length, $$(".curve").map((line) => line.points.length), $$("canvas").length];
  )";
  CHECK(in_browser(page_from(training + held_out + "--batch-size 1000 --epochs 7 --metrics"),
                   count) == "1,7,7,7,0");
  CHECK(in_browser(page_from(training + "--batch-size 1000 --epochs 3 --profile-out"), count) ==
        "1,3,3,1");
  const std::string diverging =
      "tsrun train models/linear_regression.yaml -i 'x=[1e6]' -i 'y=[1]' --epochs 50 ";
  CHECK(in_browser(page_from(diverging + "--metrics", 3), count) == "1,2,2,0");
  CHECK(in_browser(page_from(diverging + "--profile-out", 3), count) == "1,2,2,1");
}
