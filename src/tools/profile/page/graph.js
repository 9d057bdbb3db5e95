// A plan as a graph. Each box is a kernel, and holds the nodes that were fused into it.

const graphSizes = { width: 236, header: 24, chip: 19, feed: 24, gapX: 22, gapY: 24, mostChips: 4 };

function chipsOf(kernel) {
  const nodes = nodesOf(kernel);
  const most = graphSizes.mostChips;
  if (nodes.length <= most) return nodes;
  return [...nodes.slice(0, most - 2), `and ${nodes.length - most + 1} more`, nodes.at(-1)];
}

// The vertices with their rows, and for each edge the vertices that it passes.
function rankedGraph(members) {
  const { width, header, chip, feed } = graphSizes;
  const vertices = new Map();
  const pairs = [];
  for (const kernel of members) {
    const sources = kernel.sources.filter((entry) => vertices.has(entry));
    const row = 1 + largest([0, ...sources.map((entry) => vertices.get(entry).row)]);
    const vertex = { kernel, row, width, height: header + chipsOf(kernel).length * chip + 4 };
    vertices.set(kernel.entry, vertex);
    for (const name of kernel.feeds) {
      const size = { width: 24 + 7 * Math.min(name.length, 28), height: feed };
      if (!vertices.has(name)) vertices.set(name, { name, row: row - 1, ...size });
      vertices.get(name).row = Math.min(vertices.get(name).row, row - 1);
    }
    for (const source of [...sources, ...kernel.feeds]) pairs.push([vertices.get(source), vertex]);
  }
  // A long edge gets a place in each row, so that it passes between the boxes. Edges from one
  // vertex share those.
  const all = [...vertices.values()];
  const edges = pairs.map(([from, to]) => {
    from.bends ??= [];
    while (from.row + from.bends.length + 1 < to.row) {
      from.bends.push({ row: from.row + from.bends.length + 1, width: 0, height: 0 });
      all.push(from.bends.at(-1));
    }
    return [from, ...from.bends.slice(0, to.row - from.row - 1), to];
  });
  return { all, edges };
}

// Moves each vertex of a row towards those that it is tied to, as far as its neighbours allow.
function settleRow(row, side) {
  const mean = (numbers) => numbers.reduce((a, b) => a + b, 0) / numbers.length;
  for (const vertex of row) {
    const tied = [...vertex[side]];
    const boxes = tied.filter((other) => (other.width === 0) === (vertex.width === 0));
    const pulls = (boxes.length > 0 ? boxes : tied).map((other) => other.x);
    vertex.wish = pulls.length > 0 ? mean(pulls) : vertex.x;
  }
  row.sort((a, b) => a.wish - b.wish || b.width - a.width);
  let edge = -Infinity;
  for (const vertex of row) {
    vertex.x = Math.max(vertex.wish, edge + vertex.width / 2);
    edge = vertex.x + vertex.width / 2 + graphSizes.gapX / (vertex.width > 0 ? 1 : 2);
  }
  const boxes = row.filter((vertex) => vertex.width > 0);
  const drift = mean((boxes.length > 0 ? boxes : row).map((vertex) => vertex.x - vertex.wish));
  for (const vertex of row) vertex.x -= drift;
}

function placeGraph({ all, edges }) {
  const byNumber = [];
  for (const vertex of all) {
    Object.assign(vertex, { x: 0, above: new Set(), below: new Set() });
    (byNumber[vertex.row] ??= []).push(vertex);
  }
  for (const path of edges) {
    for (let i = 1; i < path.length; ++i) {
      path[i].above.add(path[i - 1]);
      path[i - 1].below.add(path[i]);
    }
  }
  const rows = byNumber.flatMap((row) => [row]);
  for (const side of ["above", "below", "above"]) {
    for (const row of side === "above" ? rows : [...rows].reverse()) settleRow(row, side);
  }
  let y = 0;
  for (const row of rows) {
    const rowHeight = largest(row.map((vertex) => vertex.height));
    for (const vertex of row) Object.assign(vertex, { y, rowHeight });
    y += rowHeight + graphSizes.gapY;
  }
  const left = smallest(all.map((vertex) => vertex.x - vertex.width / 2));
  const right = largest(all.map((vertex) => vertex.x + vertex.width / 2));
  return [left - 8, -4, right - left + 16, y - graphSizes.gapY + 8];
}

function edgeShape(path) {
  let d = `M${path[0].x},${path[0].y + path[0].height}`;
  for (let i = 1; i < path.length; ++i) {
    const [from, to] = [path[i - 1], path[i]];
    const middle = to.y - graphSizes.gapY / 2;
    d += `V${from.y + from.rowHeight}C${from.x},${middle} ${to.x},${middle} ${to.x},${to.y}`;
  }
  return svg("path", { class: "edge", d });
}

function vertexShape({ kernel, name, x, y, width, height }) {
  const transform = `translate(${x - width / 2} ${y})`;
  if (!kernel) {
    const label = svg("text", { x: width / 2, y: 16, "text-anchor": "middle" }, clip(name, 28));
    return svg("g", { transform }, svg("rect", { class: "feed", width, height, rx: 12 }), label);
  }
  const { header, chip } = graphSizes;
  const chips = chipsOf(kernel).map((node, i) => [
    svg("rect", { class: "chip", x: 6, y: header + i * chip, width: width - 12, height: chip - 3, rx: 3 }),
    svg("text", { x: 11, y: header + i * chip + 12 }, clip(node, 34)),
  ]);
  return svg(
    "g",
    { ...selecting(kernel), transform },
    svg("title", {}, `${kernel.op}\n${typeOf(kernel)}`),
    svg("rect", { class: "box", width, height, rx: 6, fill: heatOf(kernel) }),
    svg("text", { class: "strong", x: 8, y: 16 }, `${kernel.name} ${kernel.op_type}`.slice(0, 23)),
    svg("text", { x: width - 8, y: 16, "text-anchor": "end" }, duration(kernel.time_ms)),
    chips,
  );
}

function planDrawing(plan) {
  const members = withoutConstants(kernels.filter((kernel) => kernel.plan === plan));
  const graph = rankedGraph(members.sort((a, b) => a.entry - b.entry));
  const box = placeGraph(graph);
  // It shrinks to fit, but not until it cannot be read.
  const style = `max-width: ${box[2]}px; min-width: ${0.7 * box[2]}px`;
  const boxes = graph.all.filter((vertex) => vertex.width > 0);
  return svg("svg", { viewBox: box.join(" "), style }, graph.edges.map(edgeShape), boxes.map(vertexShape));
}

function graphSection() {
  const shares = new Map();
  for (const { plan, share } of kernels) shares.set(plan, (shares.get(plan) ?? 0) + share);
  const options = [...shares]
    .sort((a, b) => a[0] - b[0])
    .map(([plan, share], i) => html("option", { value: plan }, `plan ${i + 1}: ${percent(share)}`));
  const pane = html("div", { class: "pane" });
  const choice = html("select", { "aria-label": "plan" }, options);
  const slowestOf = (plan) =>
    kernels.filter((kernel) => kernel.plan === plan).sort((a, b) => b.share - a.share)[0];
  choice.addEventListener("change", () => selection.set(slowestOf(Number(choice.value))));

  let shown = null;
  selection.listeners.push((kernel) => {
    if (shown !== kernel.plan) pane.replaceChildren(planDrawing(kernel.plan));
    choice.value = shown = kernel.plan;
    const box = pane.querySelector(`[data-kernel="${kernel.name}"]`)?.getBoundingClientRect();
    const view = pane.getBoundingClientRect();
    if (box && (box.top < view.top || box.bottom > view.bottom))
      pane.scrollTop += box.top - view.top - view.height / 3;
    if (box && (box.left < view.left || box.right > view.right))
      pane.scrollLeft += box.left - view.left - (view.width - box.width) / 2;
  });
  const tools = options.length > 1 && html("div", { class: "tools" }, choice);
  return section("graph", "Graph", "a box is a kernel, with its fused nodes", tools, pane);
}
