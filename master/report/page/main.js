// Puts the page together, and reloads it while the run goes on.

const RELOAD_MS = 10000;

document.title = `${run.name} · ${run.state} · Quadrille`;
fill(document.querySelector("main"), {}, [
  heading(),
  tiles(),
  tableScoresSection(),
  samplesSection(),
  timelineSection(),
  classRowsSection(),
  columnsSection(),
  shapesSection(),
  pairsSection(),
  regionsSection(),
  gridSection(),
  curvesSection(),
  lineageSection(),
  scoresSection(),
  resultSection(),
  nearestSection(),
  configSection(),
  html("footer", { class: "soft" }, `Quadrille ${run.version} (${run.commit})`),
]);

if (run.state === "running") {
  let timer;
  const postpone = () => {
    clearTimeout(timer);
    timer = setTimeout(
      () => (document.querySelector("details").open ? postpone() : location.reload()),
      RELOAD_MS,
    );
  };
  for (const name of ["pointermove", "keydown", "scroll"]) addEventListener(name, postpone);
  postpone();
}
