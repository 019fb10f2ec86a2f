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
  for (
    let power = Math.floor(Math.log10(low));
    10 ** power <= high;
    power += Math.ceil(decades / 6)
  ) {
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

// Texts at the two ends of an axis, on two lines where one is too short.
function endLabels([first, last], left, right, y) {
  const crowded = 6.5 * (first.length + last.length) > right - left - 10;
  return [
    svg("text", { x: left, y: crowded ? y - 3 : y }, first),
    last !== first && svg("text", { x: right, y: crowded ? y + 9 : y, "text-anchor": "end" }, last),
  ];
}

// Axes for the ranges x and y. Marks are added with its `add`, placed with its `x` and `y`.
// `ends` are two texts that replace the numbers along x.
function plot(label, xRange, yRange, options = {}) {
  const {
    width = 360,
    height = 170,
    log = false,
    wholeX = false,
    ends = null,
    yLabel = (tick) => number(tick, 6),
  } = options;
  const [left, right, top, bottom] = [54, width - 10, 6, height - 20];
  const [x0, x1] = widened(xRange, 1e-9);
  const [y0, y1] = widened(yRange, options.least ?? 1e-9);
  const warp = log ? Math.log : (value) => value;
  const x = (value) => left + ((value - x0) / (x1 - x0)) * (right - left);
  const y = (value) => bottom - ((warp(value) - warp(y0)) / (warp(y1) - warp(y0))) * (bottom - top);
  // Timestamps and the like differ only in their last digits.
  const xLabel = x1 - x0 < Math.abs(x1) / 1e4 ? String : (tick) => number(tick, 8);
  const labelWidth = Math.max(45, 30 + 7 * xLabel(Number(x1.toPrecision(3))).length);
  const xTicks = [1, 2]
    .map((more) => linearTicks(x0, x1, (more * width) / labelWidth, wholeX))
    .find((ticks, i) => ticks.length > 1 || i)
    .map((at) => [at, xLabel(at)]);
  const element = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    (log ? logTicks(y0, y1) : linearTicks(y0, y1, Math.max(height / 34, 4))).map((tick) => [
      svg("line", { class: "rule", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 5, y: y(tick) + 4, "text-anchor": "end" }, yLabel(tick)),
    ]),
    ends
      ? endLabels(ends, left, right, height - 5)
      : xTicks.map(([at, text]) =>
          svg("text", { x: x(at), y: height - 5, "text-anchor": "middle" }, text),
        ),
  );
  const xAt = (event) => {
    const box = element.getBoundingClientRect();
    return (
      x0 + ((((event.clientX - box.left) * width) / box.width - left) / (right - left)) * (x1 - x0)
    );
  };
  const point = ([a, b]) => `${x(a).toFixed(1)},${y(b).toFixed(1)}`;
  const add = (tag, attributes, ...children) => element.appendChild(svg(tag, attributes, children));
  return {
    element,
    top,
    bottom,
    x,
    y,
    xAt,
    add,
    // A gap in the values breaks the line, and a lone value is a dot.
    curve(points, kind) {
      const steps = points.map((p, i) =>
        !isNumber(p[1]) ? "" : i && isNumber(points[i - 1][1]) ? `L${point(p)}` : `M${point(p)}h0`,
      );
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

// A line at the result's iteration, and a ring on its cell's score there.
function markResult(chart, name) {
  const x = chart.x(result.iteration);
  const frame = frameAt(name, result.iteration);
  const value = frame?.values[cellNumbers.findIndex((cell) => cellName(cell) === result.origin)];
  const leftwards = result.iteration > run.iterations / 2;
  const label = { x: x + (leftwards ? -5 : 5), y: 14, "text-anchor": leftwards ? "end" : "start" };
  chart.add(
    "g",
    { class: "result" },
    svg("line", { class: "curve thin dashed", x1: x, x2: x, y1: chart.top, y2: chart.bottom }),
    svg("text", { class: "result", ...label }, `result: ${result.iteration}`),
    frame?.at === result.iteration &&
      isNumber(value) &&
      svg("circle", { class: "curve", cx: x, cy: chart.y(value), r: 4 }),
  );
}

// One figure over the iterations: every cell or their spread, the median, and the chosen cell.
function timeChart(name, chosen, { alone = false, width, height } = {}) {
  const { at, values } = run.series[name];
  const across = (share) => values.map((frame, i) => [at[i], quantile(frame, share)]);
  const own = (cell) => values.map((frame, i) => [at[i], frame[cell]]);
  const [low, high] = extent(alone ? values.map((frame) => frame[chosen]) : values.flat());
  const log = low > 0 && high > 12 * low;
  const chart = plot(titleOf(name), [0, Math.max(run.iterations, 1)], [low, high], {
    log,
    wholeX: true,
    width,
    height,
    least: 0.02,
  });
  const median = alone || cellCount === 1 ? null : across(0.5);
  if (median && cellCount <= MOST_CURVES) {
    cellNumbers.forEach((cell) => chart.curve(own(cell), "thin faint"));
  } else if (median) {
    chart.band(across(1), across(0), { class: "area generated" });
    chart.band(across(0.75), across(0.25), { class: "area generated" });
  }
  if (median) chart.curve(median, "generated");
  chart.curve(own(chosen), "chosen");
  const isScore = !alone && ["fid", "inception_score"].includes(name);
  if (isScore && result.origin && result.iteration <= run.iterations) markResult(chart, name);

  const readout = html("span", { class: "readout soft" });
  chart.element.onpointermove = (event) => {
    const distances = at.map((iteration) => Math.abs(iteration - chart.xAt(event)));
    const i = distances.indexOf(Math.min(...distances));
    readout.replaceChildren(
      `${at[i]}: `,
      html("span", { class: "chosen" }, number(values[i][chosen])),
      median ? html("span", { class: "generated" }, ` ${number(median[i][1])}`) : "",
    );
  };
  chart.element.onpointerleave = () => readout.replaceChildren();
  return figure(
    [titleOf(name), log && html("span", { class: "soft" }, " (log)"), readout],
    chart.element,
  );
}

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// A row for each label, with a bar for each list of shares. Either list may be missing.
function barChart(title, labels, generated, real, width) {
  const lists = [
    ["generated", generated],
    ["real", real],
  ].filter(([, shares]) => shares);
  const most = extent(lists.flatMap(([, shares]) => shares))[1] || 1;
  const left = 12 + 6.5 * Math.min(extent(labels.map((label) => label.length))[1], 14);
  const pitch = Math.min(30, Math.max(17, 130 / labels.length));
  const thickness = (pitch - 5) / lists.length;
  const rows = labels.map((label, i) => [
    svg(
      "text",
      { x: left - 6, y: (i + 0.5) * pitch + 2, "text-anchor": "end" },
      shortened(label, 14),
    ),
    lists.map(([kind, shares], j) =>
      svg(
        "rect",
        {
          class: `solid ${kind}`,
          x: left,
          y: i * pitch + j * thickness,
          height: thickness,
          width: (shares[i] / most) * (width - left - 84),
        },
        svg("title", {}, `${label}: ${percent(shares[i])} of ${kind} samples`),
      ),
    ),
    lists.map(([kind, shares], j) =>
      svg(
        "text",
        {
          class: kind,
          x: width - 40 * (lists.length - 1 - j),
          y: (i + 0.5) * pitch + 2,
          "text-anchor": "end",
        },
        `${(100 * shares[i]).toFixed(1)}%`,
      ),
    ),
  ]);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${labels.length * pitch}`, role: "img", "aria-label": title },
    rows,
  );
}

// Generated shares as an area, under the real ones' outline. Either may be missing.
function histogramChart(title, generated, real, size) {
  const { low, high, shares, first, last } = generated ?? real;
  const edge = (i) => low + ((high - low) * i) / shares.length;
  const outline = (bins) =>
    bins.shares.flatMap((share, i) => [
      [edge(i), share],
      [edge(i + 1), share],
    ]);
  const chart = plot(title, [low, high], extent([0, ...shares, ...(real?.shares ?? [])]), {
    ...size,
    yLabel: percent,
    ends: first && [first, last],
  });
  if (generated)
    chart.band(
      outline(generated),
      [
        [low, 0],
        [high, 0],
      ],
      { class: "solid generated" },
    );
  if (real) chart.curve(outline(real), "real");
  return chart.element;
}
