// One query: its steps side by side, on one slider.

function load(src) {
  return new Promise((resolve) => {
    const script = element("script", { src });
    script.onload = script.onerror = () => { script.remove(); resolve(script.data); };
    document.head.append(script);
  });
}

const figure = (value, digits = 2) => (value === null || value === undefined ? "" : value.toFixed(digits));
const wordsOf = (row) => row.text ?? row.heard ?? "";

async function queryView(row, rows) {
  const head = [
    element("h2", {}, wordsOf(row) || `Query ${row.id}`),
    element("small", {}, `${row.video} / ${row.id}: ${row.status}${row.heard ? ", as heard" : ""}`),
  ];
  if (row.error) return [...head, element("p", { className: "failed" }, row.error)];
  const [video, scored] = await Promise.all([load(row.stills), row.scores && load(row.scores)]);
  if (row.content && video && video.content !== row.content) {
    const advice = "A later run has replaced this result. Reload the page, or run 'sayseg report' first.";
    return [...head, element("p", { className: "failed" }, advice)];
  }
  const queries = new Map(video?.queries), query = queries.get(row.id);
  if (!query) return [...head, element("p", { className: "failed" }, `${row.stills} is missing: run the command again.`)];

  const scores = new Map(scored?.queries).get(row.id);
  const fellows = row.target === null ? [row] : rows.filter((r) => r.video === row.video && r.target === row.target);
  const slider = element("input", { type: "range", max: video.shown.length - 1, ariaLabel: "Frame" });
  const label = element("output");

  function go(frame) {
    const away = video.shown.map((index) => Math.abs(index - frame));
    slider.value = away.indexOf(Math.min(...away));
    draw();
  }

  const panels = query.steps.map(([name, step]) => {
    const voters = (new Map(row.votes).get(name) ?? []).flatMap((input) =>
      fellows.filter(({ id }) => queries.has(id)).map(({ id }) => new Map(queries.get(id).steps).get(input))).filter(Boolean);
    return stepPanel(video, name, step, new Map(scores?.steps).get(name), voters, go);
  });
  if (scores) panels.push(truthPanel(video, scores));

  async function draw() {
    const at = slider.valueAsNumber, picture = element("img", { src: `data:image/jpeg;base64,${video.pictures[at]}` });
    await picture.decode();
    if (at !== slider.valueAsNumber) return;
    for (const panel of panels) panel.draw(picture, at);
    label.value = `Frame ${video.names[at]} (${video.shown[at] + 1} of ${video.length})`;
  }

  slider.oninput = draw;
  go(query.steps[0][1].keyframe ?? 0);
  return [
    ...head,
    row.objects.length > 0 && objectList(row.objects, (name) => go(video.shown[video.names.indexOf(name)])),
    query.recording && element("audio", { src: query.recording, controls: true }),
    element("div", { className: "slider" }, label, slider),
    element("div", { className: "steps" }, ...panels.map((panel) => panel.view)),
  ];
}

function objectList(objects, goToFrame) {
  const buttons = objects.map(({ id, label, keyframe }) =>
    element("button", { title: `Go to frame ${keyframe}`, onclick: () => goToFrame(keyframe) }, `${id} ${label}`));
  return element("p", { className: "objects" }, `${objects.length} object${objects.length > 1 ? "s" : ""}:`, ...buttons);
}

function stepPanel(video, name, step, scores, voters, go) {
  const { candidates = [], needed } = step.notes;
  const frame = element("canvas"), curve = element("canvas", { className: "curve" }), values = element("p");
  const votes = voters.length > 1 && element("canvas", { className: "votes" });
  const series = { confidence: step.confidences };
  if (scores) Object.assign(series, { J: scores.map(([n, j]) => [n, j]), F: scores.map(([n, , f]) => [n, f]) });
  curve.onclick = (event) => go((event.offsetX / curve.clientWidth) * video.length - 0.5);
  const keyframe = step.keyframe === null ? "Nothing was found." : element(
    "button", { onclick: () => go(step.keyframe) }, `\u25bc keyframe ${video.names[video.shown.indexOf(step.keyframe)]}`);
  const ranking = candidates.map((candidate, rank) => element(
    "tr", {}, element("td", {}, `${rank + 1}. ${candidate.label}`), element("td", {}, figure(candidate.confidence))));
  const view = element(
    "section", {}, element("h3", {}, name), frame, curve, values, keyframe,
    ranking.length > 0 && element("table", {}, ...ranking),
    needed && element("p", {}, `A pixel needs ${needed} of ${step.notes.voters} votes.`), votes,
  );

  function draw(picture, at) {
    const index = video.shown[at], present = (tracks) => tracks.map((track) => track.masks[at]).filter(Boolean);
    const boxes = index === step.keyframe ? candidates.map((candidate) => candidate.box) : [];
    drawFrame(frame, picture, video.size, present([step]), COLOURS.mask, boxes);
    if (votes) drawFrame(votes, picture, video.size, present(voters), COLOURS.rival);
    drawCurves(curve, video.length, series, step.keyframe, index);
    values.replaceChildren(step.masks[at] === null ? "not examined " : "", ...Object.entries(series).map(([what, points]) => {
      const point = points.find(([n]) => n === index);
      return point ? element("span", { style: `color: ${COLOURS[what]}` }, `${what} ${figure(point[1])} `) : "";
    }));
  }
  return { view, draw };
}

function truthPanel(video, scores) {
  const frame = element("canvas"), remark = element("p");
  function draw(picture, at) {
    const counts = scores.truth[video.shown[at]];
    drawFrame(frame, picture, video.size, counts ? [counts] : [], COLOURS.truth);
    remark.textContent = `J&F ${figure(scores.score, 1)} over the video${counts ? "" : "; this frame is not annotated"}`;
  }
  return { view: element("section", {}, element("h3", {}, "truth"), frame, remark), draw };
}
