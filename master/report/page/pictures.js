// Pictures from fixed noise: through the iterations, and for each class.

function timelineSection() {
  const sheets = (run.timeline ?? []).toReversed();
  if (sheets.length < 2) return null;
  const isResult = (sheet) => sheet.name === result.name;
  const usual = (isFinished && sheets.find(isResult)) || sheets.at(-1);
  const picture = html("img", { alt: "A sheet of generated samples" });
  const [output, caption] = [html("output", {}), html("span", {})];
  const input = html("input", {
    type: "range",
    min: 0,
    max: sheets.length - 1,
    oninput: () =>
      choose("sheet", sheets[input.value] === usual ? null : sheets[input.value].iteration),
  });
  following(["sheet"], () => {
    const wanted = Number(choice.get("sheet") ?? usual.iteration);
    const sheet = sheets.findLast((each) => each.iteration <= wanted) ?? sheets[0];
    input.value = sheets.indexOf(sheet);
    input.setAttribute("aria-valuetext", `iteration ${sheet.iteration}`);
    output.value = sheet.iteration;
    picture.src = sheet.samples;
    caption.replaceChildren(
      `From ${mixtureName(sheet)}, in ${sheet.name}/`,
      isResult(sheet)
        ? html("span", { class: "result" }, isFinished ? " (the result)" : " (the result so far)")
        : "",
    );
  });
  return section(
    "timeline",
    "The same noise through the iterations",
    soft(
      `Each place keeps its noise${usual.classes ? " and its class" : ""} as the slider moves. ` +
        (usual.classes ? "The classes share the sheet equally, in their order. " : "") +
        (cellCount > 1 ? "A picture can jump where another cell's generator takes it over." : ""),
    ),
    html("div", { class: "controls" }, html("label", { class: "wide" }, "Iteration", input, output)),
    figure(caption, picture),
  );
}

function classRowsSection() {
  if (!drawn.classes) return null;
  const { count, rows } = drawn.classes;
  const withReal = rows.some((row) => row.real.length > 0);
  const strip = (row, kind) =>
    html(
      "div",
      { class: "strip", style: `--length: ${row.generated.length}` },
      row[kind].map((src) => html("img", { src, alt: `${kind}, ${className(row.label, row.name)}` })),
    );
  const line = (...parts) => html("div", { class: withReal ? "class-row" : "class-row alone" }, parts);
  return section(
    "class-rows",
    "Samples of each class",
    soft(
      `From ${mixtureName(drawn.source)}. A column of generated pictures has the same noise. ` +
        (rows.length === count
          ? ""
          : `These are ${rows.length} of the ${count} classes` +
            (run.shared ? "." : ": the rarest and the commonest.")),
    ),
    line(html("div", {}), html("h3", {}, "Generated"), withReal && html("h3", {}, "Real")),
    rows.map((row) =>
      line(
        html(
          "div",
          { class: "label" },
          html("b", {}, className(row.label, row.name)),
          isNumber(row.share) && html("div", { class: "soft" }, `${percent(row.share)} of the data`),
        ),
        strip(row, "generated"),
        withReal && strip(row, "real"),
      ),
    ),
  );
}
