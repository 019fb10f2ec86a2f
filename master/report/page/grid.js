// The parts that follow the chosen cell, figure and iteration.

const ROLES = ["generator", "discriminator"];
const figureNames = Object.keys(run.series).filter(
  (name) => hasSeries(name) && !/_(parent|origin)$/.test(name),
);
const FINAL_FID = "final_fid";
TITLES[FINAL_FID] = hasRegions ? "Final FID on its region" : "Final FID";
const mapNames = [...(scoredCells.length === cellCount ? [FINAL_FID] : []), ...figureNames];
const stops = [...new Set(Object.values(run.series).flatMap((series) => series.at))].sort(
  (a, b) => a - b,
);

// The choice is kept in the address, so that it outlasts a reload. Without an iteration it follows
// the run.
const choice = new URLSearchParams(location.hash.slice(1));
const painters = [];

function choose(name, value) {
  if (value === null) choice.delete(name);
  else choice.set(name, value);
  location.replace(`#${choice}`);
  painters.filter(([names]) => names.includes(name)).forEach(([, paint]) => paint());
}

// Paints now, and whenever one of the named choices changes.
function following(names, paint) {
  painters.push([names, paint]);
  paint();
}

function chosenCell() {
  const fallback = [result.origin, scores.best, result.scored].find((name) => /^cell/.test(name));
  return Math.max(
    0,
    cellNumbers.findIndex((cell) => cellName(cell) === (choice.get("cell") ?? fallback)),
  );
}

const chosenIteration = () => Number(choice.get("iteration")) || run.iterations;
const chosenRole = () => (choice.get("role") === ROLES[1] ? ROLES[1] : ROLES[0]);
const chosenFigure = () =>
  [choice.get("figure"), "fid", mapNames[0]].find((name) => mapNames.includes(name));

function picker(label, name, values, current) {
  const select = html(
    "select",
    { name, onchange: () => choose(name, select.value) },
    values.map((value) => html("option", { value }, titleOf(value))),
  );
  select.value = current;
  return html("label", {}, label, select);
}

function slider() {
  const output = html("output", {});
  const input = html("input", {
    type: "range",
    min: 0,
    max: stops.length - 1,
    oninput: () =>
      choose("iteration", +input.value === stops.length - 1 ? null : stops[input.value]),
  });
  following(["iteration"], () => {
    input.value = Math.max(
      0,
      stops.findLastIndex((stop) => stop <= chosenIteration()),
    );
    output.value = stops[input.value];
  });
  return stops.length > 0 && html("label", { class: "wide" }, "Iteration", input, output);
}

// A button for each cell, of which the chosen one takes the focus and the arrow keys. A long ring
// is folded into rows.
function cellMap() {
  const across =
    run.rows === 1
      ? Math.min(run.columns, Math.max(12, Math.ceil(Math.sqrt(cellCount))))
      : run.columns;
  const buttons = cellNumbers.map((cell) =>
    html("button", { onclick: () => choose("cell", cellName(cell)) }),
  );
  const onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    if (!move) return;
    event.preventDefault();
    choose("cell", cellName((chosenCell() + move + cellCount) % cellCount));
    buttons[chosenCell()].focus();
  };
  following(["cell"], () => {
    const chosen = chosenCell();
    buttons.forEach((button, cell) => {
      button.setAttribute("aria-pressed", cell === chosen);
      button.tabIndex = cell === chosen ? 0 : -1;
    });
  });
  const style = `grid-template-columns: repeat(${across}, 1fr); max-width: ${Math.min(190 * across, 520)}px`;
  return {
    element: html("div", { class: across > 16 ? "map dense" : "map", style, onkeydown }, buttons),
    paint(cell, background, dark, text, title) {
      Object.assign(buttons[cell].style, { background, color: dark ? "#fff" : "#111" });
      buttons[cell].textContent = across <= 10 ? text : "";
      buttons[cell].title = `${cellName(cell)}: ${title}`;
    },
  };
}

// Light for low values and dark for high ones, in an order that needs no colour vision.
const heat = (share) => `hsl(${55 + 200 * share} ${75 - 25 * share}% ${76 - 52 * share}%)`;

function heatMap() {
  const map = cellMap();
  const legend = html("div", {});
  following(["figure", "iteration"], () => {
    const name = chosenFigure();
    const frame =
      name === FINAL_FID
        ? { values: scores.cells.map((cell) => cell.fid) }
        : frameAt(name, chosenIteration());
    const values = frame?.values ?? [];
    const [low, high] = extent(values);
    for (const cell of cellNumbers) {
      const share = (values[cell] - low) / (high - low) || 0;
      const text = number(values[cell], 3);
      map.paint(
        cell,
        isNumber(values[cell]) ? heat(share) : "#999",
        share > 0.65,
        text,
        number(values[cell]),
      );
    }
    const ramp = `background: linear-gradient(90deg, ${[0, 0.25, 0.5, 0.75, 1].map(heat)})`;
    legend.replaceChildren(
      ...(!frame
        ? [soft("Not measured by this iteration.")]
        : [
            html(
              "div",
              { class: "scale soft" },
              number(low),
              html("div", { style: ramp }),
              number(high),
            ),
            frame.at ? soft(`As measured at iteration ${frame.at}.`) : "",
          ]),
    );
  });
  return html("div", {}, map.element, legend);
}

function cellPanel() {
  const panel = html("div", { id: "cell" });
  following(["cell"], () => {
    const cell = chosenCell();
    const final = finalOf(cell);
    const samples = drawn.cells?.[cellName(cell)];
    const facts = [
      hasRegions && isFinished && "on its region",
      isNumber(final.fid) && `final FID ${number(final.fid)}`,
      isNumber(final.training_fid) &&
        `last FID as training measures it ${number(final.training_fid)}`,
      isNumber(final.tvd) && `TVD ${number(final.tvd, 3)}`,
      !run.shared && final.client,
      final.device,
    ];
    const missing = final.weights
      ? `Only the ${Object.keys(drawn.cells ?? {}).length} best cells have samples here. This one's are in its folder.`
      : "A cell's samples and weights are saved when the run finishes.";
    const curves = [
      "fid",
      "generator_loss",
      "discriminator_loss",
      "generator_learning_rate",
    ].filter(hasSeries);
    panel.replaceChildren(
      html("h3", { class: "chosen" }, cellName(cell)),
      soft(facts.filter(Boolean).join(" · ")),
      html(
        "div",
        { class: view?.showing === "rows" ? "stacked" : "cell-top" },
        !withoutSamples &&
          figure(
            "Samples at the last iteration",
            samples ? showSamples(samples, "generated", 300) : soft(missing),
          ),
        final.weights && figure("Mixture", weightsTable(final.weights)),
      ),
      html(
        "div",
        { class: "quarters spaced" },
        curves.map((name) => timeChart(name, cell, { alone: true, width: 270, height: 110 })),
      ),
    );
  });
  return panel;
}

function gridSection() {
  return (
    cellCount > 1 &&
    section(
      "grid",
      "The grid",
      soft("Click a cell for its samples, mixture and curves."),
      mapNames.length > 0 &&
        html(
          "div",
          { class: "controls" },
          picker("Figure", "figure", mapNames, chosenFigure()),
          slider(),
        ),
      html("div", { class: "halves" }, heatMap(), cellPanel()),
    )
  );
}

function curvesSection() {
  const first = [
    "fid",
    "generator_loss",
    "discriminator_loss",
    "tvd",
    "generator_learning_rate",
    "discriminator_learning_rate",
  ].filter(hasSeries);
  const names = [
    ...new Set([...first, ...figureNames.filter((name) => !name.endsWith("_replaced"))]),
  ];
  const content = html("div", {});
  following(["cell"], () =>
    content.replaceChildren(
      html(
        "p",
        {},
        key("chosen", cellName(chosenCell())),
        cellCount > 1 && [
          key("generated", "median"),
          cellCount <= MOST_CURVES
            ? key("faint", "other cells")
            : html("span", { class: "soft" }, "The bands hold half of the cells, and all of them."),
        ],
      ),
      html(
        "div",
        { class: "thirds" },
        names.map((name) => timeChart(name, chosenCell())),
      ),
    ),
  );
  return names.length > 0 && section("curves", "Over the iterations", curvesNote(), content);
}

const lineageColour = (origin) =>
  `hsl(${(210 + origin * 137.508) % 360} 58% ${origin % 2 ? 72 : 62}%)`;

function lineageChart(name) {
  const at = [0, ...run.series[name].at];
  const counts = [cellNumbers, ...run.series[name].values].map((origins) => {
    const held = Array(cellCount).fill(0);
    origins.forEach((origin) => held[origin]++);
    return held;
  });
  const chart = plot("Share of the grid", [0, run.iterations], [0, 1], {
    width: 540,
    height: 260,
    wholeX: true,
    yLabel: percent,
  });
  let lower = at.map((iteration) => [iteration, 0]);
  const lifetime = cellNumbers.map((origin) => counts.reduce((sum, held) => sum + held[origin], 0));
  for (const origin of [...cellNumbers].sort((a, b) => lifetime[b] - lifetime[a])) {
    const upper = lower.map(([iteration, share], i) => [
      iteration,
      share + counts[i][origin] / cellCount,
    ]);
    chart.band(
      upper,
      lower,
      { fill: lineageColour(origin), "shape-rendering": "crispEdges" },
      svg("title", {}, `from ${cellName(origin)}`),
    );
    lower = upper;
  }
  return figure("Each lineage's share of the grid, by iteration", chart.element);
}

function lineageSection() {
  if (cellCount === 1 || !hasSeries("generator_origin")) return null;
  const map = cellMap();
  const [caption, chart] = [soft(""), html("div", {})];
  following(["role", "iteration"], () => {
    const { at, values } = frameAt(`${chosenRole()}_origin`, Math.max(chosenIteration(), 1));
    values.forEach((origin, cell) =>
      map.paint(
        cell,
        lineageColour(origin),
        false,
        `${run.columns <= 6 ? "from " : ""}${cellPlace(origin)}`,
        `from ${cellName(origin)}`,
      ),
    );
    caption.textContent = `At iteration ${at}, ${new Set(values).size} of ${cellCount} lineages are left.`;
  });
  following(["role"], () => chart.replaceChildren(lineageChart(`${chosenRole()}_origin`)));
  return section(
    "lineage",
    "Lineage",
    soft(
      "Cells train copies of their neighbours' networks. A colour stands for the cell in which a " +
        "network's first ancestor started.",
    ),
    html("div", { class: "controls" }, picker("Networks", "role", ROLES, chosenRole()), slider()),
    html(
      "div",
      { class: "halves" },
      html("div", {}, map.element, html("div", { class: "spaced" }, caption)),
      chart,
    ),
  );
}
