// Draws the charts and the cloud from the JSON in the page.

const CONFIG = { responsive: true, displaylogo: false, showSendToCloud: false, typesetMath: false };
const NOT_SCORED = 65535;
const BACKGROUND = 65534;
const [RIGHT, WRONG, TO_COME] = [0, 1, 2];
const element = (id) => document.getElementById(id);

function drawChart(place) {
  const { data, layout } = JSON.parse(place.querySelector("script").textContent);
  place.replaceChildren();
  const style = { margin: { t: 24, r: 10, b: 50, l: 60 }, font: { size: 13 } };
  return Plotly.newPlot(place, data, { ...style, ...layout }, CONFIG);
}

async function unpack(text, Type) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

// One trace for each kind of point, so that the legend can hide it.
function traces(xyz, kindOf, names, colors) {
  const kinds = new Map();
  for (let i = 0; i < xyz.length / 3; i++) {
    const kind = kindOf(i);
    if (!kinds.has(kind)) kinds.set(kind, { x: [], y: [], z: [] });
    [..."xyz"].forEach((axis, offset) => kinds.get(kind)[axis].push(xyz[3 * i + offset]));
  }
  return [...kinds].sort(([a], [b]) => a - b).map(([kind, points]) => ({
    ...points,
    type: "scatter3d",
    mode: "markers",
    uid: `kind${kind}`,
    name: names[kind] ?? "not scored",
    // A square is two triangles and a circle dozens, which tells on a machine without a GPU.
    marker: { symbol: "square", size: 1.3, color: colors[kind] ?? "#b0b0b0" },
    hoverinfo: "name",
    hoverlabel: { namelength: -1 },
  }));
}

async function drawCloud({ views, arrays }) {
  const view = views[element("cloud-run").selectedIndex];
  const slider = element("cloud-task");
  const atEnd = slider.value === slider.max;
  slider.max = view.tasks.length;
  if (atEnd) slider.value = slider.max;
  const task = slider.value - 1;
  const show = element("cloud-show").value;
  const xyz = await unpack(arrays[view.xyz], Float32Array);
  const truth = await unpack(arrays[view.truth], Uint16Array);
  const predicted = (await unpack(arrays[view.predicted], Uint16Array)).subarray(task * truth.length);
  const isToCome = (i) => view.firstTasks?.[truth[i]] > task;
  const expected = (i) => (view.isOpen && isToCome(i) ? BACKGROUND : truth[i]);
  const verdicts = truth.map((_, i) => {
    if (predicted[i] === NOT_SCORED) return NOT_SCORED;
    // No closed answer can be right for these, so they say nothing about the learner.
    if (!view.isOpen && isToCome(i)) return TO_COME;
    return predicted[i] === expected(i) ? RIGHT : WRONG;
  });
  const names = { ...view.names, [BACKGROUND]: "background or unknown" };
  const colors = { ...view.colors, [BACKGROUND]: "#2b2e34" };
  const data = show === "errors"
    ? traces(xyz, (i) => verdicts[i], ["right", "wrong", "class still to come"], ["#67a9cf", "#ff5533", "#2b2e34"])
    : traces(xyz, show === "truth" ? expected : (i) => predicted[i], names, colors);
  const hidden = { visible: false };
  await Plotly.react("cloud", data, {
    uirevision: view.xyz, // Keeps the camera while the scene stays the same.
    margin: { t: 0, r: 0, b: 0, l: 0 },
    paper_bgcolor: "#5b616c",
    font: { color: "white", size: 13 },
    showlegend: true,
    legend: { itemsizing: "constant", x: 0, y: 1 },
    scene: { ...proportions(xyz), xaxis: hidden, yaxis: hidden, zaxis: hidden },
  }, CONFIG);
  if (view.mious) element("cloud-score").textContent = describe(view, task, verdicts);
  element("cloud-step").textContent = `${task + 1} of ${view.tasks.length}: ${view.tasks[task]}`;
}

// Which answers the scene shows, with the score of the same answers.
function describe(view, task, verdicts) {
  const count = (verdict) => verdicts.filter((each) => each === verdict).length;
  const judged = count(RIGHT) + count(WRONG);
  const share = `${((100 * count(WRONG)) / (judged || 1)).toFixed(1)}%`;
  const score = `mIoU on all validation scenes is ${view.mious[task]}.`;
  if (view.isOpen) {
    return `These are the open answers: a class still to come is background. ${share} of the scored points here are wrong, and the open ${score}`;
  }
  return `This run stored only its closed answers, which give every point a learned class, so the scene does not show the open scores. ${share} of the learned classes' points here are wrong. With those of classes still to come as errors too, the closed ${score}`;
}

// From another place, the way to the runs' own folders may be lost, so the links stay beside the page.
async function mendLinks(place) {
  const path = Uint8Array.from(unescape(location.pathname), (character) => character.charCodeAt(0));
  const digest = new Uint8Array(await crypto.subtle?.digest("SHA-256", path));
  if (place === [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("")) return;
  document.querySelectorAll("a[data-beside]").forEach((link) => (link.href = link.dataset.beside));
}

// Plotly's own "data" mode goes by each trace's extent, which changes from task to task.
function proportions(xyz) {
  const sides = [0, 1, 2].map((axis) => {
    const values = xyz.filter((_, i) => i % 3 === axis).sort();
    return values.at(-1) - values[0] || 1;
  });
  const [x, y, z] = sides.map((side) => (2.6 * side) / Math.max(...sides));
  return { aspectmode: "manual", aspectratio: { x, y, z } };
}

if (element("place")) mendLinks(JSON.parse(element("place").textContent));
document.querySelectorAll(".chart").forEach(drawChart);
if (element("cloud")) {
  const clouds = JSON.parse(element("clouds").textContent);
  // In turn, or a slow drawing could replace a later one.
  let drawing = drawCloud(clouds);
  element("cloud-controls").addEventListener("input", () => {
    drawing = drawing.then(() => drawCloud(clouds));
  });
}
