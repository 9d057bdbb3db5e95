// The roofline, and the curves of a training.

const plotBox = { width: 620, height: 300, left: 54, right: 14, top: 12, bottom: 38 };

// An axis takes a value to its place from 0 to 1, and has marks.
function linearAxis(low, high, title) {
  if (low === high) [low, high] = [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  return { title, place: (value) => (value - low) / (high - low), marks: ticks(low, high, 6) };
}

function logAxis(low, high, title) {
  const [from, to] = [Math.log10(low), Math.log10(high)];
  const powers = ticks(from, to, Math.min(to - from, 8));
  const place = (value) => (Math.log10(value) - from) / (to - from);
  return { title, place, marks: powers.map((power) => 10 ** power) };
}

// `draw` is given the two functions that take values to coordinates.
function plot(across, up, draw) {
  const { width, height, left, right, top, bottom } = plotBox;
  const x = (value) => left + across.place(value) * (width - left - right);
  const y = (value) => height - bottom - up.place(value) * (height - top - bottom);
  const middle = (top + height - bottom) / 2;
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${height}` },
    across.marks.map((mark) => [
      svg("line", { class: "grid", x1: x(mark), x2: x(mark), y1: top, y2: height - bottom }),
      svg("text", { x: x(mark), y: height - bottom + 14, "text-anchor": "middle" }, digits(mark, 6)),
    ]),
    up.marks.map((mark) => [
      svg("line", { class: "grid", x1: left, x2: width - right, y1: y(mark), y2: y(mark) }),
      svg("text", { x: left - 6, y: y(mark) + 4, "text-anchor": "end" }, digits(mark, 6)),
    ]),
    svg("text", { x: (width + left) / 2, y: height - 4, "text-anchor": "middle" }, across.title),
    svg("text", { transform: `translate(11 ${middle}) rotate(-90)`, "text-anchor": "middle" }, up.title),
    draw(x, y),
  );
}

function roofline(device) {
  const points = withoutConstants(kernels).filter((one) => one.device === device.spec && one.gflops > 0);
  if (points.length === 0) return null;
  const intensityOf = (kernel) => kernel.flops / kernel.bytes;
  const peak = device.limit_gflops;
  const bends = [peak / device.limit_cache_gbps, peak / device.limit_gbps];
  const intensities = [...points.map(intensityOf), ...bends];
  const [low, high] = [smallest(intensities) / 4, largest(intensities) * 4];
  const speeds = [...points.map((kernel) => kernel.gflops), peak, low * device.limit_gbps];
  const across = logAxis(low, high, "FLOPs per byte");
  const up = logAxis(smallest(speeds) / 2, largest(speeds) * 2.5, "GFLOP/s");

  const drawing = plot(across, up, (x, y) => {
    const roof = (gbps) =>
      `${x(low)},${y(low * gbps)} ${x(peak / gbps)},${y(peak)} ${x(high)},${y(peak)}`;
    const dot = (kernel) => {
      const [cx, cy] = [x(intensityOf(kernel)), y(kernel.gflops)];
      const r = 3 + 5 * Math.sqrt(kernel.share / slowestShare);
      const title = svg("title", {}, `${kernel.name} ${kernel.op}`);
      return svg("circle", { ...selecting(kernel), cx, cy, r, fill: heatOf(kernel) }, title);
    };
    return [
      svg("polyline", { class: "roof cached", points: roof(device.limit_cache_gbps) }),
      svg("polyline", { class: "roof", points: roof(device.limit_gbps) }),
      points.sort((a, b) => b.share - a.share).map(dot),
    ];
  });
  const note = `${digits(peak)} GFLOP/s; ${digits(device.limit_gbps)} GB/s, or dashed ${digits(device.limit_cache_gbps)} from a cache`;
  return section(`roofline-${device.spec}`, `Roofline of ${device.spec}`, note, drawing);
}

const curveColours = { batches: "#b9cde8", training: "#1d5fbf", "held out": "#e07b39" };

function curveChart(metric) {
  const curves = report.curves.filter((one) => one.metric === metric && one.steps.length > 0);
  if (curves.length === 0) return null;
  const steps = curves.flatMap((curve) => curve.steps);
  const values = curves.flatMap((curve) => curve.values);
  const [low, high] = [smallest(values), largest(values)];
  const margin = (high - low) / 20;
  const up =
    low > 0 && high > 100 * low
      ? logAxis(low / 1.3, high * 1.3, "")
      : linearAxis(low - margin, high + margin, "");
  const drawing = plot(linearAxis(smallest(steps), largest(steps), "step"), up, (x, y) =>
    curves.map(({ name, steps: at, values: heights }) => {
      const colour = curveColours[name];
      const points = at.map((step, i) => `${x(step)},${y(heights[i])}`).join(" ");
      const dot = (step, i) => {
        const title = svg("title", {}, `${name}: ${digits(heights[i], 5)} at step ${step}`);
        return svg("circle", { cx: x(step), cy: y(heights[i]), r: 3, fill: colour }, title);
      };
      const line = svg("polyline", { class: "curve", points, stroke: colour });
      return [line, at.length <= 40 && at.map(dot)];
    }),
  );
  const legend = curves.map(({ name, values: heights }) => [
    html("i", { class: "swatch", style: `background: ${curveColours[name]}` }),
    name === "batches" ? name : `${name} ${digits(heights.at(-1), 4)}`,
  ]);
  return html("section", { class: "chart" }, html("h2", {}, metric, html("small", {}, legend)), drawing);
}

function curveCharts() {
  const metrics = new Set(report.curves.map((curve) => curve.metric));
  return metrics.size > 0 && html("div", { class: "charts" }, [...metrics].map(curveChart));
}
