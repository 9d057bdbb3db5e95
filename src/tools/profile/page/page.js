// Puts the page together.

function stageSection() {
  const stages = report.stages.map((name, i) => ({ name, ms: report[`${name}_ms`], i }));
  const bar = stages.map(({ name, ms, i }) =>
    html("i", { title: name, style: `flex: ${ms / report.total_ms}; background: ${stageColours[i]}` }),
  );
  const legend = stages.map(({ name, ms, i }) => {
    const swatch = html("i", { class: "swatch", style: `background: ${stageColours[i]}` });
    return html("span", {}, swatch, `${name} `, html("b", {}, duration(ms)));
  });
  const devices = report.devices.map(({ spec, name, peak_memory_bytes: peak }) =>
    html("span", {}, html("b", {}, spec), ` ${name}, peak memory `, html("b", {}, byteSize(peak))),
  );
  return section(
    "stages",
    `${duration(report.total_ms)} in all`,
    "",
    html("div", { class: "bar" }, bar),
    html("div", { class: "legend" }, legend, html("span", { class: "spacer" }), devices),
  );
}

function kernelFacts(kernel) {
  const each = kernel.calls > 1 ? `, ${kernel.calls} calls of ${duration(kernel.time_ms)}` : "";
  const gradients = kernel.gradients_of.join(", ");
  return [
    ["time", `${duration(kernel.total_ms)}${each}; ${percent(kernel.share, 1)} of all kernels`],
    ["work", `${roundedCount(kernel.flops)} FLOPs and ${byteSize(kernel.bytes)}, for ${typeOf(kernel)}`],
    ["speed", `${rate(kernel.gflops)} GFLOP/s and ${rate(kernel.gbps)} GB/s: ${percent(kernel.of_limit)} of the ${kernel.bound} limit`],
    ["nodes", kernel.nodes.join(", ") + (gradients && ` (gradient of ${gradients})`)],
  ];
}

function detailSection() {
  const element = html("section", { id: "details" });
  selection.listeners.push((kernel) => {
    const facts = kernelFacts(kernel).map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]);
    const note = html("small", {}, `${kernel.op} on ${kernel.device}${kernel.constant ? ", once" : ""}`);
    element.replaceChildren(html("h2", {}, `Kernel ${kernel.name}`, note), html("dl", {}, facts));
  });
  return element;
}

function kernelSections() {
  const left = html("div", {}, detailSection(), report.devices.map(roofline));
  return [
    html("div", { class: "columns" }, left, graphSection()),
    section("ops", "Op types", "", opTypeTable()),
    section("kernels", "Kernels", "click a heading to sort, or a row to select", kernelTable()),
  ];
}

const isProfile = report.kernels !== undefined;
document.body.append(
  html(
    "main",
    {},
    html("h1", {}, report.title, html("small", {}, isProfile ? "tsrun profile" : "tsrun training")),
    curveCharts(),
    isProfile && [stageSection(), timeline()],
    kernels.length > 0 && kernelSections(),
    report.transfers?.length > 0 && section("transfers", "Transfers", "", transferTable()),
  ),
);
if (kernels.length > 0) selection.set(kernels.find((kernel) => kernel.share === slowestShare));
