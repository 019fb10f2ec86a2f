// Charts, as SVG.

function linearTicks(low, high, wanted, whole) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(whole ? 1 : 0, power * [1, 2, 5, 10].find((f) => f * power >= rough));
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

function logTicks(low, high) {
  const decades = Math.log10(high / low);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power += Math.ceil(decades / 6)) {
    ticks.push(...(decades > 2 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power));
  }
  return ticks.filter((tick) => tick >= low && tick <= high);
}

// A range that is under the share `least` of its values would show only their rounding.
function widened([low, high], least) {
  if (!(low <= high)) return [0, 1];
  const margin = Math.abs(low) * least || 1;
  return high - low > Math.abs(low) * least ? [low, high] : [low - margin, high + margin];
}

// Axes for the ranges x and y. Marks are added with its `add`, placed with its `x` and `y`.
function plot(label, xRange, yRange, options = {}) {
  const { width = 360, height = 170, log = false, wholeX = false, yLabel = (tick) => number(tick, 6) } = options;
  const [left, right, top, bottom] = [54, width - 10, 6, height - 20];
  const [x0, x1] = widened(xRange, 1e-9);
  const [y0, y1] = widened(yRange, options.least ?? 1e-9);
  const warp = log ? Math.log : (value) => value;
  const x = (value) => left + ((value - x0) / (x1 - x0)) * (right - left);
  const y = (value) => bottom - ((warp(value) - warp(y0)) / (warp(y1) - warp(y0))) * (bottom - top);
  const xTicks = options.xTicks ??
    linearTicks(x0, x1, width / 65, wholeX).map((at) => [at, number(at, 6)]);
  const element = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    (log ? logTicks(y0, y1) : linearTicks(y0, y1, height / 34)).map((tick) => [
      svg("line", { class: "rule", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 5, y: y(tick) + 4, "text-anchor": "end" }, yLabel(tick)),
    ]),
    xTicks.map(([at, text]) => svg("text", { x: x(at), y: height - 5, "text-anchor": "middle" }, text)));
  const xAt = (event) => {
    const box = element.getBoundingClientRect();
    return x0 + ((((event.clientX - box.left) * width) / box.width - left) / (right - left)) * (x1 - x0);
  };
  const point = ([a, b]) => `${x(a).toFixed(1)},${y(b).toFixed(1)}`;
  const add = (tag, attributes, ...children) => element.appendChild(svg(tag, attributes, children));
  return {
    element, x, y, xAt, add, top, bottom,
    // A gap in the values breaks the line, and a lone value is a dot.
    curve(points, kind) {
      const steps = points.map((p, i) => (!isNumber(p[1]) ? ""
        : i && isNumber(points[i - 1][1]) ? `L${point(p)}` : `M${point(p)}h0`));
      const lone = points.length === 1 ? { style: "stroke-width: 5" } : {};
      return add("path", { class: `curve ${kind}`, d: steps.join(""), ...lone });
    },
    band(upper, lower, attributes, ...children) {
      const points = [...upper, ...[...lower].reverse()].map(point).join(" ");
      return add("polygon", { points, ...attributes }, children);
    },
  };
}

const MOST_CURVES = 16;

// One figure over the iterations: every cell or their spread, the median, and the chosen cell.
function timeChart(name, chosen, { alone = false, width, height } = {}) {
  const { at, values } = run.series[name];
  const across = (share) => values.map((frame, i) => [at[i], quantile(frame, share)]);
  const own = (cell) => values.map((frame, i) => [at[i], frame[cell]]);
  const [low, high] = extent(alone ? values.map((frame) => frame[chosen]) : values.flat());
  const log = low > 0 && high > 12 * low;
  const chart = plot(titleOf(name), [0, Math.max(run.iterations, 1)], [low, high],
    { log, wholeX: true, width, height, least: 0.02 });
  const median = alone || cellCount === 1 ? null : across(0.5);
  if (median && cellCount <= MOST_CURVES) {
    cellNumbers.forEach((cell) => chart.curve(own(cell), "thin faint"));
  } else if (median) {
    chart.band(across(1), across(0), { class: "area generated" });
    chart.band(across(0.75), across(0.25), { class: "area generated" });
  }
  if (median) chart.curve(median, "generated");
  chart.curve(own(chosen), "chosen");

  const readout = html("span", { class: "readout soft" });
  chart.element.onpointermove = (event) => {
    const distances = at.map((iteration) => Math.abs(iteration - chart.xAt(event)));
    const i = distances.indexOf(Math.min(...distances));
    readout.replaceChildren(`${at[i]}: `, html("span", { class: "chosen" }, number(values[i][chosen])),
      median ? html("span", { class: "generated" }, ` ${number(median[i][1])}`) : "");
  };
  chart.element.onpointerleave = () => readout.replaceChildren();
  return figure([titleOf(name), log && html("span", { class: "soft" }, " (log)"), readout],
    chart.element);
}

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// Shares side by side for each label. `real` may be missing.
function barChart(title, labels, generated, real, size) {
  const room = Math.floor((size.width - 64) / labels.length / 6.5);
  const every = room >= 2 ? 1 : Math.ceil((labels.length * 30) / size.width);
  const xTicks = labels.map((label, i) => [i, shortened(label, Math.max(room, 4))]);
  const chart = plot(title, [-0.5, labels.length - 0.5], extent([0, ...generated, ...(real ?? [])]),
    { ...size, yLabel: percent, xTicks: xTicks.filter(([i]) => i % every === 0) });
  const bars = real ? [["generated", generated, -0.4, 0], ["real", real, 0, 0.4]]
    : [["generated", generated, -0.4, 0.4]];
  for (const [kind, shares, from, to] of bars) {
    shares.forEach((share, i) => chart.add("rect", {
      class: `solid ${kind}`, x: chart.x(i + from), width: chart.x(to) - chart.x(from),
      y: chart.y(share), height: chart.bottom - chart.y(share),
    }, svg("title", {}, `${labels[i]}: ${percent(share)} of ${kind} samples`)));
  }
  return chart.element;
}

// Generated shares as an area, under the real ones' outline. Either may be missing.
function histogramChart(title, generated, real, size) {
  const { low, high, shares } = generated ?? real;
  const edge = (i) => low + ((high - low) * i) / shares.length;
  const outline = (bins) => bins.shares.flatMap((share, i) => [[edge(i), share], [edge(i + 1), share]]);
  const chart = plot(title, [low, high], extent([0, ...shares, ...(real?.shares ?? [])]),
    { ...size, yLabel: percent });
  if (generated) chart.band(outline(generated), [[low, 0], [high, 0]], { class: "solid generated" });
  if (real) chart.curve(outline(real), "real");
  return chart.element;
}
