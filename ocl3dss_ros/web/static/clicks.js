// The list of clicks, their markers, and how often the model already knew them.

import { app } from "./app.js";
import { byId, counted, element, fill, say, smallButton, swatch } from "./dom.js";

const RECENT = 10;
let lit = 0; // The click whose row is pointed at.
let awaited = null; // A click to fly to, once its cloud is there.

app.renderers.push(({ classes, clicks, source }) => {
  const colors = new Map(classes.map(({ name, color }) => [name, color ?? [255, 255, 255]]));
  const names = [...colors.keys()];
  const ids = new Map(classes.map(({ name, id }) => [name, id]));
  const newest = clicks.toReversed().map((click) => ({
    ...click,
    wasRight: typeof click.shown === "number" && !click.is_mark ? click.shown === ids.get(click.name) : null,
  }));
  fill(byId("clicks"), newest.map((click) => ({ click, color: colors.get(click.name), names })), row);
  say("click-count", clicks.length ? `${clicks.length}` : "");

  const judged = newest.filter((click) => click.wasRight !== null).slice(0, RECENT);
  const right = judged.filter((click) => click.wasRight).length;
  const once = `The model was ${right ? "already right" : "wrong"} at the last click.`;
  say("accuracy", ["", once][judged.length] ?? `Already right at ${right} of the last ${judged.length} clicks.`);

  // A mark shows as its points' colour, and a marker for each stroke would hide the cloud.
  const markers = clicks.flatMap((click) => {
    const isLit = click.number === lit;
    const marker = (isLit || !click.is_mark) && app.markerOf(click);
    return marker ? { ...marker, color: colors.get(click.name), isBox: click.points > 1, isLit } : [];
  });
  const waiting = app.pending.filter(({ drawing, points }) => drawing === app.cloud?.drawing && points.length === 1);
  markers.push(...waiting.map(({ points }) => ({ place: app.scene.placeOf(points[0]), color: [255, 255, 255] })));
  app.scene.set({ markers });
  if (awaited && source.position === awaited.stop[1] && app.cloud?.fingerprint === awaited.cloud) show(awaited, source);
});

function row({ click, color, names }) {
  const { number, name, points, is_mark, wasRight, made } = click;
  const light = (value) => () => ((lit = value), app.render());
  const options = names.map((each) => element("option", { value: each, selected: each === name }, each));
  const choice = element("select", { className: "name", title: `The class of click ${number}` }, ...options);
  choice.onchange = async () => {
    const wanted = choice.value;
    if (!(await app.run("relabel", { number, name: wanted }))) choice.value = name;
  };
  const facts = is_mark || points > 1 ? counted(points, "point") : wasRight ? "was right" : "";
  return element(
    "li",
    { title: made && `Made ${made}`, onpointerenter: light(number), onpointerleave: light(0) },
    element("span", { className: "figure quiet" }, `${number}\u00a0`),
    swatch(color),
    choice,
    element("span", { className: "figure facts quiet" }, facts),
    smallButton("Show", `Show click ${number}`, () => show(click, app.state.source)),
    smallButton("×", `Delete click ${number}`, () => app.run("delete", { number })),
  );
}

function show(click, source) {
  const [recording, position] = click.stop ?? [];
  const marker = app.markerOf(click);
  awaited = null;
  if (recording && recording === source.name && position !== source.position) {
    awaited = click;
    app.runNow("seek", { position });
  } else if (marker) app.scene.flyTo(marker.place);
  else app.tell(`click ${click.number} was made on a cloud that is not here`);
}
