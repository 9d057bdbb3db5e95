// What all parts of the page share. Text only ever becomes a text node, never markup.

const report = JSON.parse(document.getElementById("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== false) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function section(id, title, note, ...children) {
  return html("section", { id }, html("h2", {}, title, html("small", {}, note)), children);
}

const digits = (number, count = 3) => String(Number(number.toPrecision(count)));
const percent = (fraction, decimals = 0) => `${(100 * fraction).toFixed(decimals)}%`;
const rate = (amount) => (amount > 0 ? digits(amount) : "–");
const clip = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

function duration(ms, count = 3) {
  if (ms >= 1000) return `${digits(ms / 1000, count)} s`;
  return ms >= 1 || ms === 0 ? `${digits(ms, count)} ms` : `${digits(ms * 1000, count)} µs`;
}

function scaled(amount, base, units) {
  let unit = 0;
  for (; amount >= base && unit + 1 < units.length; ++unit) amount /= base;
  return `${digits(amount)} ${units[unit]}`.trim();
}

const byteSize = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const roundedCount = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);

// About `count` round numbers from `low` to `high`.
function ticks(low, high, count) {
  const rough = (high - low) / count;
  if (!(rough > 0)) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

const stageColours = ["#9aa7b5", "#7d6bb8", "#3f9b8e", "#e07b39", "#5b8fd0"];

const kernels = (report.kernels ?? []).map((one, i) => ({ ...one, ...report.kernel_links[i] }));
const slowestShare = largest(kernels.map((kernel) => kernel.share));

// Kernels that only prepare weights would crowd a picture, unless there are no others.
function withoutConstants(some) {
  const varying = some.filter((kernel) => !kernel.constant);
  return varying.length > 0 ? varying : some;
}

// From pale for no time to deep orange for the slowest kernel.
function heatOf(kernel) {
  const heat = slowestShare > 0 ? kernel.share / slowestShare : 0;
  return `hsl(${46 - 32 * heat} 92% ${93 - 33 * heat}%)`;
}

const typeOf = (kernel) => `${kernel.dtype}[${kernel.shape.join(", ")}]`;
const nodesOf = (kernel) =>
  kernel.gradients_of.length > 0 ? kernel.gradients_of.map((node) => `∇ ${node}`) : kernel.nodes;

// One kernel at a time is selected, in every view.
const selection = {
  kernel: null,
  listeners: [],
  set(kernel) {
    this.kernel = kernel;
    for (const listener of this.listeners) listener(kernel);
    for (const element of document.querySelectorAll("[data-kernel]"))
      element.classList.toggle("selected", element.dataset.kernel === kernel.name);
  },
};

function selecting(kernel) {
  return {
    "data-kernel": kernel.name,
    onclick: () => selection.set(kernel),
    onkeydown: (event) => event.key === "Enter" && selection.set(kernel),
  };
}
