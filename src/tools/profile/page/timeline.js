// A track for the stages, one for each device and one for the transfers. It is a canvas, since
// there may be many thousands of slices.

function timelineTracks() {
  const byEntry = new Map(kernels.map((kernel) => [kernel.entry, kernel]));
  const transfers = new Map(report.transfer_links.map((link, i) => [link.entry, i]));
  const tracks = new Map([["stages", []], ...report.devices.map((device) => [device.spec, []])]);
  if (transfers.size > 0) tracks.set("transfers", []);
  for (const [stage, start, length] of report.stays) {
    const label = report.stages[stage];
    tracks.get("stages").push({ start, length, label, colour: stageColours[stage], ink: "#fff" });
  }
  for (const [entry, start, length] of report.calls) {
    const kernel = byEntry.get(entry);
    if (kernel) {
      const label = `${kernel.name} ${kernel.op}`;
      tracks.get(kernel.device).push({ start, length, label, colour: heatOf(kernel), kernel });
    } else {
      const { node, to } = report.transfers[transfers.get(entry)];
      const label = `${node} to ${to}`;
      tracks.get("transfers").push({ start, length, label, colour: stageColours[2], ink: "#fff" });
    }
  }
  return [...tracks].filter(([, slices]) => slices.length > 0);
}

// Until the slowest kernel has run twice, which spans one run or two.
function firstRuns() {
  const slowest = kernels.find((kernel) => kernel.share === slowestShare);
  const repeated = new Set(kernels.filter((one) => one.calls > 1).map((one) => one.entry));
  const calls = report.calls.filter(([entry]) => slowest?.calls === 1 || repeated.has(entry));
  if (calls.length === 0) return null;
  const third = calls.filter(([entry]) => entry === slowest.entry)[2] ?? calls.at(-1);
  const [start, end] = [calls[0][1], third[1] + third[2]];
  return end > start ? [start - (end - start) / 50, end + (end - start) / 50] : null;
}

function timeline() {
  const [left, top, rowHeight] = [76, 20, 28];
  const tracks = timelineTracks();
  const whole = [0, largest(tracks.map(([, slices]) => slices.at(-1).start + slices.at(-1).length))];
  const height = top + tracks.length * rowHeight;
  const canvas = html("canvas", { style: `height: ${height}px` });
  let range = firstRuns() ?? whole;
  let drag = null;

  const scale = () => (canvas.clientWidth - left) / (range[1] - range[0]);
  const xOf = (time) => left + (time - range[0]) * scale();
  const timeAt = (x) => range[0] + (x - left) / scale();

  function drawAxis(pen) {
    const marks = ticks(range[0], range[1], canvas.clientWidth / 110);
    const precision = 2 + Math.ceil(Math.log10(Math.max(range[1] / (range[1] - range[0]), 1) * 10));
    for (const time of marks.filter((mark) => mark >= 0)) {
      pen.fillStyle = "#e3e7ec";
      pen.fillRect(xOf(time), 0, 1, height);
      pen.fillStyle = "#66717f";
      pen.fillText(duration(time, precision), xOf(time) + 4, 8);
    }
  }

  function drawSlice(pen, slice, y, pixelsPerMs) {
    const start = left + (slice.start - range[0]) * pixelsPerMs;
    const x = Math.max(start, left);
    const width = Math.max(start + slice.length * pixelsPerMs - x, 0.7);
    const isSelected = slice.kernel !== undefined && slice.kernel === selection.kernel;
    pen.fillStyle = slice.colour;
    pen.fillRect(x, y, width, rowHeight - 6);
    pen.strokeStyle = isSelected ? "#1d5fbf" : "#00000040";
    pen.lineWidth = isSelected ? 2 : 0.5;
    if (isSelected || width > 2) pen.strokeRect(x, y, width, rowHeight - 6);
    pen.fillStyle = slice.ink ?? "#1c2430";
    // A label is cut only at a break, since "k5" is not the start of "k53".
    const room = (width - 6) / 6.6;
    const fitting = slice.label.length <= room ? slice.label : slice.label.slice(0, room + 1).replace(/[ +]?[^ +]*$/, "");
    if (room >= 2) pen.fillText(fitting, x + 3, y + 12);
  }

  function draw() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    drawAxis(pen);
    const pixelsPerMs = scale();
    tracks.forEach(([name, slices], row) => {
      const y = top + row * rowHeight;
      pen.fillStyle = "#1c2430";
      pen.fillText(name, 0, y + 12);
      for (const slice of slices) {
        if (slice.start < range[1] && slice.start + slice.length > range[0])
          drawSlice(pen, slice, y, pixelsPerMs);
      }
    });
    pen.fillStyle = "#1d5fbf30";
    if (drag) pen.fillRect(drag.from, 0, drag.to - drag.from, height);
  }

  function show(next) {
    range = next;
    draw();
  }

  function sliceAt({ offsetX, offsetY }) {
    const slices = tracks[Math.floor((offsetY - top) / rowHeight)]?.[1] ?? [];
    const [from, to] = [timeAt(offsetX - 1), timeAt(offsetX + 1)];
    return slices.find((slice) => slice.start <= to && slice.start + slice.length >= from);
  }

  canvas.addEventListener("pointerdown", ({ offsetX }) => (drag = { from: offsetX, to: offsetX }));
  canvas.addEventListener("pointermove", (event) => {
    const slice = sliceAt(event);
    canvas.title = slice ? `${slice.label}: ${duration(slice.length)}` : "";
    if (!drag) return;
    drag = event.buttons === 0 ? null : { from: drag.from, to: event.offsetX };
    draw();
  });
  canvas.addEventListener("pointerup", (event) => {
    const { from, to } = drag ?? { from: 0, to: 0 };
    const chosen = [timeAt(Math.min(from, to)), timeAt(Math.max(from, to))];
    const kernel = sliceAt(event)?.kernel;
    drag = null;
    if (Math.abs(to - from) > 4 && chosen[1] - chosen[0] > 1e-4) show(chosen);
    else if (kernel) selection.set(kernel);
    else draw();
  });
  selection.listeners.push(draw);
  new ResizeObserver(draw).observe(canvas);

  const buttons = html(
    "div",
    { class: "tools" },
    html("button", { onclick: () => show(whole) }, "Everything"),
    html("button", { onclick: () => show(firstRuns() ?? whole) }, "First runs"),
  );
  const cut = report.is_cut_short ? `; only the first ${duration(whole[1])} were recorded` : "";
  return section("timeline", "Timeline", `drag to zoom${cut}`, buttons, canvas);
}
