// Samples: pictures, points, rows or sequences, and what compares them with the real ones.

const view = drawn.view;
const withoutSamples = "column_names" in drawn;
const columnName = (column) =>
  (view.columns[column]?.name ?? String(column + 1)).replace(/^\d+$/, "column $&");
const shownColumns = () => [...Array(view.shown_columns).keys()];
const BLANK = "(blank)";
const categoryName = ({ categories }, index) => (categories[index] ?? "(other)") || BLANK;
const fields = (row) =>
  row.map((value, i) =>
    view.columns[i]?.categories ? categoryName(view.columns[i], value) : String(value) || BLANK,
  );
const steps = (sample, column) => sample.filter((_, i) => i % view.shown_columns === column);

// All displays share their axes, so that they can be compared.
function rangeOf(column) {
  const samples = [drawn.generated, drawn.real].flatMap((display) => display?.samples ?? []);
  const all = [
    ...samples,
    ...Object.values(drawn.cells ?? {}).flat(),
    ...(drawn.nearest ?? []).flatMap((pair) => pair.real),
  ];
  return extent(all.flatMap((sample) => steps(sample, column)));
}

function scatter(points, kind, width) {
  const padded = ([low, high]) => [low - (high - low) / 25, high + (high - low) / 25];
  const chart = plot(`${kind} points`, padded(rangeOf(0)), padded(rangeOf(1)), {
    width,
    height: 0.8 * width,
  });
  const draw = (list, look, style) =>
    chart.add("path", {
      class: `curve ${look}`,
      style,
      d: list
        .filter((point) => point.every(isNumber))
        .map(([x, y]) => `M${chart.x(x).toFixed(1)},${chart.y(y).toFixed(1)}h0`)
        .join(""),
    });
  if (kind === "generated" && drawn.real)
    draw(drawn.real.samples, "real", "stroke-width: 9; opacity: .3");
  draw(points, kind, `stroke-width: ${kind === "real" ? 5 : 3}; opacity: .8`);
  return [chart.element, soft(`${columnName(0)} across, ${columnName(1)} up`)];
}

// `groups` is a list of [samples, kind].
function sequenceChart(groups, column, size) {
  const last = steps(groups[0][0][0], column).length - 1;
  const chart = plot(columnName(column), [0, last], rangeOf(column), { ...size, wholeX: true });
  for (const [samples, kind] of groups) {
    for (const sample of samples) {
      chart.curve(
        steps(sample, column).map((value, step) => [step, value]),
        `thin ${kind}`,
      );
    }
  }
  return chart.element;
}

// Identifiers are not learnt, so the samples lack them.
function withIdentifiers(cells, text) {
  for (const column of view.identifiers)
    if (column.place <= cells.length) cells.splice(column.place, 0, text(column));
  return cells;
}

// A long table's sample is its length, and then the columns of each step, named NAME@STEP.
const LONG_SAMPLES = 3;
const lineWidth = () => Math.min(view.line_width, view.shown_columns - 1);
const lineNames = () =>
  drawn.long
    ? shownColumns()
        .slice(1, 1 + lineWidth())
        .map((column) => columnName(column).replace(/@1$/, ""))
    : shownColumns().map(columnName);

// The lines of the user's file that a sample stands for, as far as they are shown.
function linesOf(sample) {
  const texts = fields(sample);
  if (!drawn.long) return [texts];
  const width = lineWidth();
  const length = Math.min(sample[0], Math.floor((texts.length - 1) / width));
  return Array.from({ length }, (_, step) => texts.slice(1 + step * width, 1 + (step + 1) * width));
}

function rowsTable(samples, kind) {
  const widened = kind === "real" ? (cells) => cells : withIdentifiers;
  const head = widened(lineNames(), (column) => `${column.name} (made up)`);
  const rows = (drawn.long ? samples.slice(0, LONG_SAMPLES) : samples).flatMap((sample, i) => {
    const lines = linesOf(sample).map((line) => widened(line, (column) => column.values[i]));
    if (!drawn.long) return lines;
    const more = sample[0] - lines.length;
    const ending = more > 0 ? `and ${counted(more, "more row")}` : "end of the sequence";
    return [...lines, [html("td", { class: "soft", colspan: head.length }, ending)]];
  });
  return table(head, rows);
}

function showSamples(samples, kind, width = 520) {
  switch (view.showing) {
    case "pictures":
      return html("img", { src: samples, alt: `A sheet of ${kind} samples` });
    case "points":
      return scatter(samples, kind, width);
    case "sequences":
      return shownColumns().map((column) => [
        html("div", { class: "soft" }, columnName(column)),
        sequenceChart([[samples, kind]], column, { width, height: 100 }),
      ]);
    default:
      return rowsTable(samples, kind);
  }
}

// Dates and units can make a few columns too wide for half of the page.
function hasLongLines() {
  if (!tableScores || !drawn.generated) return false;
  const lines = [lineNames(), ...drawn.generated.samples.flatMap(linesOf)];
  return lines.some((line) => line.join("   ").length > 68);
}

function samplesSection() {
  if (withoutSamples) {
    const names = drawn.column_names;
    return section(
      "samples",
      "The data",
      names.length > 0 && html("p", {}, `Learnt columns: ${names.join(", ")}`),
      soft("Generated samples are left out, since they are made of the data's own values."),
    );
  }
  const { generated, real } = drawn;
  const wide = view?.showing === "rows" && (lineNames().length > 7 || hasLongLines());
  const missing =
    run.state === "running"
      ? "The run has not saved a mixture yet."
      : "The run has no saved mixture to draw from.";
  const [shown, all] = drawn.long
    ? [lineWidth(), view.line_width]
    : [view?.shown_columns, view?.column_count];
  const cut = view?.showing !== "pictures" && shown < all;
  return html(
    "section",
    { id: "samples" },
    html(
      "div",
      { class: wide ? "stacked" : "halves" },
      generated
        ? figure(
            `Generated by ${mixtureName(drawn.source)}`,
            showSamples(generated.samples, "generated"),
          )
        : figure("Generated samples", soft(missing)),
      real && figure("Real", showSamples(real.samples, "real")),
    ),
    cut && soft(`The first ${shown} of ${all} columns.`),
  );
}

function nearestPairs(pairs) {
  const distance = (pair) => html("span", { class: "soft" }, number(pair.distance, 3));
  if (view.showing === "pictures") {
    return html(
      "div",
      { class: "pairs" },
      pairs.map((pair) =>
        html(
          "div",
          {},
          html("img", { src: pair.generated, alt: "generated" }),
          html("img", { src: pair.real, alt: "its nearest training sample" }),
          distance(pair),
        ),
      ),
    );
  }
  if (view.showing === "sequences") {
    return html(
      "div",
      { class: "quarters" },
      pairs.slice(0, 8).map((pair) =>
        figure(
          [`${columnName(0)}, distance `, distance(pair)],
          sequenceChart(
            [
              [pair.generated, "generated"],
              [pair.real, "real"],
            ],
            0,
            { width: 260, height: 110 },
          ),
        ),
      ),
    );
  }
  const labelled = ([sample], ...labels) =>
    linesOf(sample).map((line, i) => [...(i ? ["", ""] : labels), ...line]);
  return table(
    ["", "distance", ...lineNames()],
    pairs
      .slice(0, drawn.long ? LONG_SAMPLES : 6)
      .flatMap((pair) => [
        ...labelled(pair.generated, "generated", ""),
        ...labelled(pair.real, "nearest", distance(pair)).map((fields) => ({
          kind: "real",
          fields,
        })),
      ]),
    "labelled",
  );
}

const comparisonKey = (real) =>
  html("p", {}, key("generated", "generated"), real && key("real", "real"));

function nearestSection() {
  return (
    drawn.nearest &&
    section(
      "nearest",
      "Nearest training samples",
      soft(
        `Samples of the ${run.scores.result ? "result" : "ensemble"}, each ` +
          `${view.showing === "sequences" ? "with" : "above"} the ` +
          "closest of all training samples, and their distance in the networks' units. The first are " +
          "the closest pairs that were found. A generator that has memorised its data gives identical ones.",
      ),
      drawn.long &&
        view.shown_columns < view.column_count &&
        soft("Only the start of each sequence is shown."),
      view.showing === "sequences" && comparisonKey(true),
      nearestPairs(drawn.nearest),
    )
  );
}

const MOST_CATEGORIES = 10;

function categoryChart(column, generated, real, size) {
  const ranking = (real ?? generated).shares;
  const order = [...ranking.keys()].sort((a, b) => ranking[b] - ranking[a]);
  const kept = order.length > MOST_CATEGORIES ? order.slice(0, MOST_CATEGORIES - 1) : order;
  const rest = order.slice(kept.length);
  const pooled = rest.length > 0 || real?.unknown > 0;
  const pick = ({ shares, unknown = 0 }) => [
    ...kept.map((i) => shares[i]),
    ...(pooled ? [rest.reduce((sum, i) => sum + shares[i], unknown)] : []),
  ];
  const labels = [...kept.map((i) => categoryName(column, i)), ...(pooled ? ["others"] : [])];
  return barChart(
    column.name,
    labels,
    generated && pick(generated),
    real && pick(real),
    size.width,
  );
}

function blankShares(generated, real) {
  const share = (histogram, kind) =>
    histogram && html("span", { class: kind }, ` ${(100 * (histogram.blank ?? 0)).toFixed(1)}%`);
  return (
    (generated?.blank || real?.blank) &&
    html("div", { class: "blanks soft" }, BLANK, share(generated, "generated"), share(real, "real"))
  );
}

function columnFigure(i) {
  const size = { width: 270, height: 140 };
  const column = view.columns[i];
  const [generated, real] = [drawn.generated?.histograms[i], drawn.real?.histograms[i]];
  const tails =
    (generated ?? real).tails && html("span", { class: "soft" }, " (tails in the end bins)");
  const shape = tableScores?.table?.shapes[i];
  return figure(
    [columnName(i), tails],
    shape &&
      html(
        "div",
        { class: "shape soft" },
        `shape ${fixed(shape.score)}; real rows ${fixed(shape.floor)}`,
      ),
    column.categories
      ? categoryChart(column, generated, real, size)
      : histogramChart(column.name, generated, real, size),
    blankShares(generated, real),
  );
}

// Fills `charts` with a long table's lengths, and the columns of the chosen step.
function stepSlider(charts) {
  const width = view.line_width;
  const last = Math.ceil((view.columns.length - 1) / width);
  const output = html("output", {});
  const show = (step) => {
    const columns = [...view.columns.keys()].slice(1 + (step - 1) * width, 1 + step * width);
    output.value = step;
    charts.replaceChildren(...[0, ...columns].map(columnFigure));
  };
  const oninput = (event) => show(Number(event.target.value));
  show(1);
  return [
    soft(
      "“steps” is the number of rows in a sequence, and NAME@2 is a column in its second row. A " +
        "sequence that has ended counts with its last values, while its time goes on.",
    ),
    html(
      "div",
      { class: "controls" },
      html(
        "label",
        {},
        "Row of the sequence",
        html("input", { type: "range", min: 1, max: last, value: 1, oninput }),
        output,
      ),
    ),
  ];
}

function columnsSection() {
  if (!view?.columns.length) return null;
  const cut = view.columns.length < view.column_count;
  const charts = html(
    "div",
    { class: "quarters" },
    !drawn.long && [...view.columns.keys()].map(columnFigure),
  );
  return section(
    "columns",
    "Columns",
    comparisonKey(drawn.real),
    tableScores &&
      soft(
        (drawn.real ? "The charts compare generated rows with training rows. " : "") +
          "“Shape” compares them with the held-out rows, where 1 is a perfect match, and beside it " +
          "is what real rows score.",
      ),
    cut && soft(`The first ${view.columns.length} of ${view.column_count}.`),
    drawn.long && stepSlider(charts),
    charts,
  );
}
