// A table's own scores, beside those of real rows.

// Only a finished run on a one-hot table has them.
const tableScores = isFinished && isNumber(resultEntry?.shapes) ? resultEntry : null;
const percentOrDash = (value) => (isNumber(value) ? percent(value) : "–");
const plainName = (name) => name.replace(/^\d+$/, "column $&");
const targetName = `“${plainName(scores.target ?? "")}”`;

const TABLE_SCORES = [
  {
    name: "shapes",
    title: "Column shapes",
    better: "higher, up to 1",
    meaning:
      "How closely each column's distribution matches that of the held-out rows: one minus the " +
      "Kolmogorov–Smirnov distance for numbers, or the total variation distance for categories. " +
      "The mean over the columns.",
  },
  {
    name: "pairs",
    title: "Column pairs",
    better: "higher, up to 1",
    meaning:
      "The same for every two columns together: one minus the total variation distance, with " +
      "numbers cut into tenths.",
    missing: "It takes two columns.",
  },
  {
    name: "detector",
    title: "Detector's AUC",
    better: "lower, down to 0.5",
    meaning:
      "How well boosted trees tell the rows from held-out ones, on rows that they did not learn. " +
      "0.5 is guessing, and 1 is never being fooled.",
  },
  {
    name: "utility",
    title: "Utility",
    better: "higher, up to 1",
    meaning:
      `How well boosted trees that learnt from the rows predict ${targetName} in the held-out ` +
      `rows, as ${scores.utility_as === "r2" ? "R²" : "the AUC"}.`,
    missing: scores.target
      ? `Not measured: ${targetName} has too few different values among these rows.`
      : "Not measured. Set dataloader.target to a column, to see how well a model that learnt " +
        "from generated rows predicts it in real ones.",
  },
  {
    name: "exact_matches",
    title: "Exact matches",
    format: percentOrDash,
    better: "no higher than real",
    meaning:
      "The share of rows that equal a training row in every learnt column. Real rows repeat too, " +
      "so only an excess points to copying.",
  },
  {
    name: "closest_row",
    title: "Distance to the closest row",
    better: "no lower than real",
    meaning:
      "The median distance to the closest training row, with numbers in standard deviations and " +
      "categories one-hot. A generator that has memorised its data comes closer than real rows do.",
  },
];

const bothValues = ({ name, format = fixed }) =>
  [tableScores, scores.floor].map((rows) => format(rows?.[name]));

const heldOutNote = () =>
  (scores.held_out === "test"
    ? "The held-out rows are those of dataloader.test_path, which took no part in training. The " +
      "real values are what the training rows score against the held-out ones; for the last two " +
      "scores, what the held-out rows score against the training rows."
    : "No rows were kept out of training: a random half of the training rows stands in for " +
      "held-out ones. The generator has seen them, so its first four scores may flatter it. The " +
      "real values are what the other half scores against them; for the last two scores, what a " +
      "training row scores against all the others. For a true test, set dataloader.test_path to a " +
      "file of rows that are not in the training file.") +
  (drawn.long ? " In this long table, a whole sequence is scored as one row." : "");

function tableScoresSection() {
  if (!tableScores) return null;
  const rows = TABLE_SCORES.map((score) => [
    score.title,
    ...bothValues(score),
    score.better,
    html(
      "td",
      { class: "soft" },
      (!isNumber(tableScores[score.name]) && score.missing) || score.meaning,
    ),
  ]);
  return section(
    "table-scores",
    "Generated rows against real ones",
    html(
      "p",
      {},
      "Two sets of real rows never match perfectly either, so read each score against the real " +
        "one beside it. With few rows, both are noisy.",
    ),
    table(["", "Generated", "Real", "Better is", ""], rows, "labelled explained"),
    html("p", { class: "spaced" }, heldOutNote()),
    html(
      "p",
      { class: "notice" },
      html("b", {}, "None of this is a guarantee of privacy."),
      " The last two scores can show wholesale copying. They cannot show that nothing about a " +
        "person can be inferred, and the training is not differentially private.",
    ),
  );
}

const shortfalls = (title, entries) =>
  table(
    [title, "Generated", "Real", "Difference"],
    entries.map(({ columns, score, floor }) => [
      columns.map(plainName).join(" × "),
      ...[score, floor, score - floor].map(fixed),
    ]),
    "labelled named",
  );

// For a page without the charts, which otherwise carry these.
const shapesSection = () =>
  tableScores?.table &&
  !view &&
  section(
    "shapes",
    "Column shapes",
    soft("How closely each column matches the held-out rows, where 1 is a perfect match."),
    shortfalls("Column", tableScores.table.shapes),
  );

const pairsSection = () =>
  tableScores?.table?.worst_pairs.length > 0 &&
  section(
    "pairs",
    "Worst pairs",
    soft(
      "The pairs of columns whose score falls furthest short of what real rows get. Check these " +
        "first if your analysis relies on how two columns go together.",
    ),
    shortfalls("Columns", tableScores.table.worst_pairs),
  );
