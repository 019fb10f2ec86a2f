// The grid as a map of the data: each cell's samples beside the real ones of its region.

const MOST_MAP_COLUMNS = 8;

function regionTile(cell) {
  const name = cellName(cell);
  const coverage = finalOf(cell).region_coverage;
  const displays = [
    [drawn.cells?.[name], "generated"],
    [drawn.regions?.[name], "real"],
  ].filter(([samples]) => samples && ["pictures", "points"].includes(view.showing));
  return figure(
    [name, isNumber(coverage) && html("span", { class: "soft" }, ` covers ${percent(coverage)}`)],
    html(
      "div",
      { class: "region" },
      displays.map(([samples, kind]) => html("div", {}, showSamples(samples, kind, 200))),
    ),
  );
}

function regionsSection() {
  const shown = cellNumbers.filter((cell) => drawn.cells?.[cellName(cell)]);
  return (
    hasRegions &&
    shown.length > 0 &&
    section(
      "regions",
      "The regions",
      soft(
        `After iteration ${run.settings["grid.shared_iterations"]}, each cell trained on its own ` +
          "region of the data. Its scores since then are against that region alone." +
          (drawn.regions ? " Its samples are on the left, and real ones on the right." : ""),
      ),
      html(
        "div",
        { class: "region-map", style: `--columns: ${Math.min(run.columns, MOST_MAP_COLUMNS)}` },
        shown.map(regionTile),
      ),
    )
  );
}
