// Tables that sort by the column whose heading is clicked.

// A column has a `title`, the `value` to sort by, and perhaps a way to `show` it.
function sortableTable(columns, items, attributesOf = () => ({})) {
  const isNumber = (column) => items.length > 0 && typeof column.value(items[0]) === "number";
  const classOf = (column) => column.class ?? (isNumber(column) ? "number" : "");
  const rows = items.map((item) => {
    const cells = columns.map((column) => {
      const value = column.value(item);
      return html("td", { class: classOf(column) }, column.show ? column.show(value, item) : value);
    });
    return { item, element: html("tr", attributesOf(item), cells) };
  });
  const body = html("tbody", {}, rows.map((row) => row.element));
  const collator = new Intl.Collator("en", { numeric: true });

  function sortBy(column, heading) {
    const before = heading.getAttribute("aria-sort");
    const descends = before ? before === "ascending" : isNumber(column);
    const compare = isNumber(column) ? (a, b) => a - b : collator.compare;
    rows.sort((a, b) => (descends ? -1 : 1) * compare(column.value(a.item), column.value(b.item)));
    for (const row of rows) body.append(row.element);
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  }

  const headings = columns.map((column) => {
    const onclick = (event) => sortBy(column, event.currentTarget);
    return html("th", { class: classOf(column), onclick }, html("button", {}, column.title));
  });
  const table = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  return html("div", { class: "table" }, table);
}

function meter(fraction, decimals) {
  const style = `--filled: ${Math.min(100 * fraction, 100)}%`;
  return html("span", { class: "meter", style }, percent(fraction, decimals));
}

// A line may break after each +, rather than within a word.
const fusedOps = (op) => op.split(/(?<=\+)/).map((part) => [part, html("wbr")]);

const timeColumn = { title: "time", value: (row) => row.total_ms, show: (ms) => duration(ms) };
const callsColumn = { title: "calls", value: (row) => row.calls };
const costColumns = [
  timeColumn,
  { title: "share", value: (row) => row.share, show: (share) => meter(share, 1) },
  { title: "GFLOP/s", value: (row) => row.gflops, show: rate },
  { title: "GB/s", value: (row) => row.gbps, show: rate },
  { title: "of limit", value: (row) => row.of_limit, show: (fraction) => percent(fraction) },
];

function kernelTable() {
  const swatch = (kernel) => html("i", { class: "swatch", style: `background: ${heatOf(kernel)}` });
  const columns = [
    { title: "kernel", value: (row) => row.name, show: (name, row) => [swatch(row), name] },
    ...costColumns,
    callsColumn,
    { title: "device", value: (row) => row.device },
    { title: "op", value: (row) => row.op, show: fusedOps, class: "wraps" },
    { title: "shape", value: typeOf },
    { title: "nodes", value: (row) => nodesOf(row).join(", "), class: "cut" },
  ];
  return sortableTable(columns, kernels, (kernel) => ({ ...selecting(kernel), tabindex: 0 }));
}

function opTypeTable() {
  const name = { title: "op type", value: (row) => row.name };
  const count = { title: "kernels", value: (row) => row.kernels };
  return sortableTable([name, count, ...costColumns], report.op_types);
}

function transferTable() {
  const columns = [
    { title: "node", value: (row) => row.node },
    timeColumn,
    callsColumn,
    { title: "size", value: (row) => row.bytes, show: byteSize },
    { title: "from", value: (row) => row.from },
    { title: "to", value: (row) => row.to },
  ];
  return sortableTable(columns, report.transfers);
}
