// The run's figures, and building elements. Text only ever enters the page as text nodes.

const run = JSON.parse(document.getElementById("figures").textContent);
const drawn = run.drawn ?? {};
const cellCount = run.rows * run.columns;
const cellNumbers = [...Array(cellCount).keys()];
const cellPlace = (cell) => `${Math.floor(cell / run.columns)}-${cell % run.columns}`;
const cellName = (cell) => `cell-${cellPlace(cell)}`;
const result = run.result;
const mixtureName = ({ name, origin, iteration }) =>
  origin === "ensemble" && name === "best"
    ? `the cells' best generators up to iteration ${iteration}`
    : `${origin === "ensemble" ? "the ensemble" : `the mixture of ${origin}`} at iteration ${iteration}`;
// A name is the user's text. Without one, or with a bare number, the word "class" goes before it.
const className = (label, name) => (name || String(label)).replace(/^-?\d+$/, "class $&");
const hasRegions =
  ["clusters", "labels"].includes(run.settings["grid.regions"]) &&
  run.iterations > Number(run.settings["grid.shared_iterations"]);
const isNumber = Number.isFinite;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const soft = (text) => html("p", { class: "soft" }, text);
const figure = (caption, ...content) =>
  html("figure", {}, html("figcaption", {}, caption), content);
const key = (kind, text) => html("span", { class: `key ${kind}` }, text);
const section = (id, title, ...content) => html("section", { id }, html("h2", {}, title), content);

// A row is a list of texts and elements, or {kind, fields}.
function table(head, rows, kind = "") {
  const field = (tag) => (content) => (content.tagName === "TD" ? content : html(tag, {}, content));
  const line = (row) => html("tr", { class: row.kind ?? "" }, (row.fields ?? row).map(field("td")));
  return html(
    "div",
    { class: "scroll" },
    html("table", { class: kind }, html("tr", {}, head.map(field("th"))), rows.map(line)),
  );
}

function number(value, digits = 4) {
  if (!isNumber(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e7 || (size > 0 && size < 1e-4)) {
    return value.toExponential(digits - 2).replace(/\.?0*e\+?/, "e");
  }
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

const fixed = (value) => (isNumber(value) ? value.toFixed(3) : "–");
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${number(100 * share, 3)}%`;
const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

// [lowest, highest] of the numbers among the values; [Infinity, -Infinity] without any.
function extent(values) {
  return values
    .filter(isNumber)
    .reduce(
      ([low, high], value) => [Math.min(low, value), Math.max(high, value)],
      [Infinity, -Infinity],
    );
}

function quantile(values, share) {
  const sorted = values.filter(isNumber).sort((a, b) => a - b);
  const place = share * (sorted.length - 1);
  const below = sorted[Math.floor(place)];
  return below + (sorted[Math.ceil(place)] - below) * (place % 1);
}

const hasSeries = (name) => run.series[name]?.at.length > 0;

// A figure's last values at or before the iteration, as {at, values}; null before its first.
function frameAt(name, iteration) {
  const index = run.series[name]?.at.findLastIndex((at) => at <= iteration) ?? -1;
  return index < 0
    ? null
    : { at: run.series[name].at[index], values: run.series[name].values[index] };
}

const TITLES = { fid: "FID", tvd: "TVD", training_fid: "FID on the training features" };
if (hasRegions) Object.assign(TITLES, { fid: "FID on the cell's data", tvd: "TVD on the cell's data" });
const titleOf = (name) =>
  TITLES[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
