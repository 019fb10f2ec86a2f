// The top of the page, the final scores and the config.

const scores = run.scores;
const scoredCells = (scores.cells ?? []).filter((cell) => isNumber(cell.fid));
const finalOf = (cell) => scores.cells?.[cell] ?? {};

const resultEntry =
  scores.result ?? scores.cells?.find((cell) => cell.name === result.name) ?? scores.ensemble;
const isFinished = run.state === "finished";

// Nothing else makes a run on pictures hand out one of its history, or a mixture that was beaten.
const gaveWayToCopies = () =>
  result.name.startsWith("history/") ||
  (result.final &&
    scores.ranked_by === "fid" &&
    isOfPictures(scores.features) &&
    scores.candidates?.some((each) => isNumber(each.fid) && each.fid < result.fid * (1 - 1e-6)));

function resultSentence() {
  const why = {
    best: isFinished && " It scored better than the last iteration's mixtures.",
    previous: " It is from before the run was extended, and has not been beaten since.",
  }[result.name];
  return html(
    "p",
    { id: "choice" },
    isFinished ? "The result is " : "The result so far is ",
    html("b", {}, mixtureName(result)),
    `, in the folder ${result.name}/.`,
    gaveWayToCopies()
      ? " The best-scoring mixture copies training pictures, and was passed over."
      : why,
  );
}

function scoreNote() {
  if (result.scored) return `in training: ${result.scored}, iteration ${result.scored_iteration}`;
  if (!isNumber(result.fid)) return "not scored";
  return result.final ? "of the result" : "of the result, in training";
}

const floorName = () => (result.held_out ? "Training against held-out" : "Real against real");

const sharingNotice = () =>
  "This page is for sharing. It has scores, and of the training data only counts and the names of " +
  "columns. " +
  (drawn.generated ? "Its generated pictures can resemble real ones. " : "") +
  "The run's folder is not for sharing: its networks have learnt the data and hold a table's " +
  "ranges and categories, and its config and logs can quote it.";

function heading() {
  const { settings } = run;
  const facts = [
    settings["dataloader.path"] || settings["dataloader.dataset_name"],
    ...[
      ["network", "network.name"],
      ["trainer", "trainer.name"],
      ["seed", "general.seed"],
    ].map(([label, name]) => settings[name] && `${label} ${settings[name]}`),
    headlineFeatures && `scored on ${headlineFeatures}`,
  ];
  const notices = [
    run.state === "failed" && run.shared && "The run failed. Its scores.json says why.",
    ...(scores.warnings ?? []),
    scores.warning_count > 0 &&
      `The run gave ${counted(scores.warning_count, "warning")}. Warnings can quote the data, so ` +
        "look for them in its scores.json.",
    run.absent_rows > 0 &&
      `metrics.csv lacks ${counted(run.absent_rows, "row")}, which the curves pass over.`,
    run.note,
    drawn.note,
    run.state === "killed" &&
      "The master ended without saying why. `master --resume` continues the run.",
    run.shared && sharingNotice(),
  ];
  return html(
    "header",
    {},
    html("h1", {}, run.name, html("span", { class: `state ${run.state}` }, run.state)),
    html("div", { class: "soft" }, facts.filter(Boolean).join(" · ")),
    scores.error && html("p", { class: "notice error" }, scores.error),
    notices.filter(Boolean).map((text) => html("p", { class: "notice" }, text)),
  );
}

function tiles() {
  const tile = (label, value, note) =>
    html(
      "div",
      {},
      html("span", { class: "soft" }, label),
      html("strong", {}, value),
      html("span", { class: "soft" }, note),
    );
  const scoreTile = (score) => {
    const [generated, real] = bothValues(score);
    const absent = score.name === "utility" && !scores.target;
    return tile(score.title, generated, absent ? "needs a target" : `real rows: ${real}`);
  };
  const clients = new Set(scores.cells?.map((cell) => cell.client)).size;
  const left =
    run.iterations >= run.planned
      ? "scoring"
      : isNumber(run.seconds_left)
        ? duration(run.seconds_left)
        : "–";
  return html(
    "section",
    { id: "summary", class: "tiles" },
    tableScores
      ? html("div", { class: "tiles leading" }, TABLE_SCORES.map(scoreTile))
      : [
          tile("FID", number(result.fid), scoreNote()),
          result.final &&
            isNumber(scores.floor?.fid) &&
            tile("Floor", number(scores.floor.fid), floorName().toLowerCase()),
        ],
    tile(
      "Iterations",
      `${run.iterations} of ${run.planned}`,
      run.planned > 0 &&
        html("progress", {
          value: run.iterations,
          max: run.planned,
          "aria-label": "Iterations done",
        }),
    ),
    run.state === "running"
      ? tile("Time left", left, `as of ${moment(run.updated)}`)
      : tile("Ended", moment(run.updated), `started ${moment(run.started)}`),
    tile(
      "Grid",
      run.settings["grid.topology"] === "ring"
        ? `ring of ${cellCount}`
        : `${run.rows} × ${run.columns}`,
      clients && `on ${counted(clients, "client")}`,
    ),
    !tableScores && headlineNote(),
    result.origin && resultSentence(),
  );
}

const SCORE_NOTES = [
  [
    "fid",
    "FID",
    "Distance between the features' distributions; lower is better." +
      (result.separate || hasRegions ? "" : " Weights are fitted to it."),
  ],
  ["kid", "KID", "The same without assuming a Gaussian; lower is better."],
  ["precision", "Precision", "Share of generated samples that lie among real ones."],
  ["recall", "Recall", "Share of real samples that lie among generated ones."],
  ["density", "Density", "Like precision, but less swayed by outliers; near 1 is right."],
  ["coverage", "Coverage", "Like recall, but less swayed by outliers."],
  ["inception_score", "Inception-style score", "Confident and varied classes; higher is better."],
  ["tvd", "TVD", "Difference in class frequencies; lower is better."],
  [
    "correlation_error",
    "Correlation error",
    "Difference in the columns' correlations; lower is better.",
  ],
  ["modes_covered", "Modes covered", "Modes of the data that have samples near them."],
  ["near_mode", "Near a mode", "Share of samples that lie near a mode."],
  ["copies", "Copies", "Share of samples that all but equal a training sample."],
];

const isBestCell = (cell) => cell.name === scores.best;

function candidatesNote() {
  const rated = isNumber(scores.candidates?.[0]?.fid) && scores.candidates.length > 1;
  const listed = (each) => `${mixtureName(each)}, ${number(each.fid)}`;
  return rated && soft(`The candidates' FIDs: ${scores.candidates.map(listed).join("; ")}.`);
}

function scoresSection() {
  const lastOnes = [
    ["ensemble", "Last ensemble", scores.ensemble],
    [scores.best, `Last best cell (${scores.best})`, scores.cells?.find(isBestCell)],
  ];
  const mixtures = [
    [`Result (${result.name})`, isFinished && resultEntry],
    ...lastOnes.filter(([name]) => name !== result.name).map((column) => column.slice(1)),
    [floorName(), scores.floor],
  ].filter(([, mixture]) => mixture);
  const rows = SCORE_NOTES.filter(([name]) => mixtures.some(([, m]) => isNumber(m[name]))).map(
    ([name, title, note]) => [
      title,
      ...mixtures.map(
        ([, m]) =>
          number(m[name]) +
          (isNumber(m[`${name}_error`]) ? ` ± ${number(m[`${name}_error`], 2)}` : ""),
      ),
      html("td", { class: "soft" }, note),
    ],
  );
  return (
    rows.length > 0 &&
    section(
      "scores",
      tableScores ? "Final scores on features" : "Final scores",
      soft(`${finalScoresNote()} Scores on other features cannot be compared with these.`),
      table(["", ...mixtures.map(([title]) => title), ""], rows, "labelled"),
      html("div", { class: "spaced" }, candidatesNote()),
    )
  );
}

const MOST_WEIGHTS = 12;

function weightsTable(weights) {
  const members = Object.entries(weights).sort((a, b) => b[1] - a[1]);
  const rows = members
    .slice(0, MOST_WEIGHTS)
    .map(([file, weight]) => [
      file.replace(".safetensors", ""),
      percent(weight < 5e-4 ? 0 : weight),
      html("div", { class: "bar", style: `width: ${(70 * weight) / members[0][1]}px` }),
    ]);
  return [
    table(["Generator", "Weight", ""], rows, "labelled"),
    members.length > MOST_WEIGHTS && soft(`and ${members.length - MOST_WEIGHTS} lighter ones`),
  ];
}

function resultSection() {
  const shares = resultEntry?.class_frequencies;
  const real = scores.floor?.class_frequencies;
  // A model from a file has classes of its own.
  const ownClasses = ["classifier", "resnet18"].includes(kindOf(scores.features));
  const names = ownClasses ? scores.class_names : null;
  return (
    resultEntry?.weights &&
    (cellCount > 1 || shares) &&
    section(
      "result",
      "The result",
      html(
        "div",
        { class: "halves" },
        figure(`Members of ${mixtureName(result)}`, weightsTable(resultEntry.weights)),
        shares &&
          html(
            "div",
            { id: "classes" },
            figure(
              "Class balance, as the classifier sees it",
              comparisonKey(real),
              barChart(
                "Class balance",
                shares.map((_, i) => className(i, names?.[i])),
                shares,
                real,
                540,
              ),
            ),
          ),
        result.name !== "ensemble" &&
          figure("Members of the last ensemble", weightsTable(scores.ensemble.weights)),
      ),
    )
  );
}

function configSection() {
  const listed = Object.entries(run.settings).map(([name, value]) => `${name}: ${value}\n`);
  return html(
    "section",
    { id: "config" },
    html(
      "details",
      {},
      html("summary", {}, "Config"),
      run.shared && soft("Without paths, addresses, hashes, stages and the columns' settings."),
      html("pre", {}, run.config ?? listed),
    ),
  );
}
