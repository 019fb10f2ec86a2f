// What the scores were measured on. Final scores and those of training may have different features
// or different real samples, and are then never set against each other.

const trainingFeatures = run.scores.training_features ?? run.scores.features;
const headlineFeatures = result.final ? run.scores.features : trainingFeatures;
const kindOf = (features) => features?.replace(/@[^@]*$/, "");
const isOfPictures = (features) =>
  view ? view.showing === "pictures" : ["resnet18", "classifier"].includes(kindOf(features));

const WEAK_FEATURES = {
  random: "random convolutions",
  classifier: "a small classifier that knows only this data",
  raw: "the pixels themselves",
};

function featuresCaveat(features) {
  if (!features || !isOfPictures(features) || /\.onnx$|^an ONNX file$/i.test(kindOf(features)))
    return "";
  const weak = Object.hasOwn(WEAK_FEATURES, kindOf(features));
  return (
    " This distance is not the Inception FID of papers." +
    (weak
      ? ` These features are weak: they come from ${WEAK_FEATURES[kindOf(features)]}, and can ` +
        "rate bad pictures well."
      : "")
  );
}

const finalScoresNote = () =>
  `Measured on the features “${run.scores.features}”` +
  (result.held_out ? ", against held-out pictures that took no part in training." : ".") +
  featuresCaveat(run.scores.features);

const trainingScoresNote = () =>
  `Measured in training, on the features “${trainingFeatures}”.` + featuresCaveat(trainingFeatures);

function headlineNote() {
  const text = result.final ? finalScoresNote() : trainingScoresNote();
  return headlineFeatures && html("p", { id: "features" }, text);
}

function curvesNote() {
  const other =
    trainingFeatures === run.scores.features ? "are against other pictures" : "have other features";
  return (
    trainingFeatures &&
    hasSeries("fid") &&
    soft(
      `Scores: ${trainingScoresNote().replace("Measured", "measured")}` +
        (result.separate ? ` The final scores ${other}, and cannot be compared with these.` : ""),
    )
  );
}

if (result.separate) TITLES.fid = "FID in training";
