// The bar under the cloud: follow or hold a live node, and play, step or scrub a recording.

import { app } from "./app.js";
import { byId, counted, element, fill } from "./dom.js";

let wanted = null; // The place that is being sought.

/** Keep the cloud still, or let it run. */
export function stand(isStill) {
  if (app.state.source.kind !== "live") app.runNow("play", { is_playing: !isStill });
  else if (isStill) app.runNow("hold", { seen: app.cloud?.fingerprint });
  else app.runNow("release");
}

export function toggle() {
  const { kind, is_held, is_playing } = app.state.source;
  stand(kind === "live" ? !is_held : is_playing);
}

export function step(by) {
  if (app.state.source.kind === "recording") seek(byId("position").valueAsNumber + by);
}

/** One request at a time, for the newest place, so that they cannot overtake each other. */
export async function seek(position) {
  const isUnderWay = wanted !== null;
  byId("position").value = position;
  wanted = byId("position").valueAsNumber;
  if (isUnderWay) return;
  for (let sought = null; sought !== wanted; ) await app.runNow("seek", { position: (sought = wanted) });
  wanted = null;
}

byId("follow").onclick = () => stand(false);
byId("hold").onclick = () => stand(true);
byId("play").onclick = toggle;
byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
byId("position").oninput = (event) => seek(event.target.valueAsNumber);

let shownState = null;

app.renderers.push((state) => {
  const { source, lidars } = state;
  document.title = `${source.title} · ocl3dss`;
  byId("live").hidden = source.kind !== "live";
  byId("timeline").hidden = byId("stepping").hidden = !(source.length > 1);
  byId("follow").ariaPressed = !source.is_held;
  byId("hold").ariaPressed = source.is_held;
  byId("play").textContent = source.is_playing ? "Pause" : "Play";
  byId("position").max = source.length - 1;
  if (wanted === null && state !== shownState) byId("position").value = source.position;
  shownState = state;
  fill(byId("lidar"), lidars, (topic) => element("option", { value: topic }, topic));
  byId("lidar").hidden = lidars.length < 2;

  const { cloud } = app;
  const drawn = cloud && cloud.xyz.length / 3;
  const parts = [
    source.length > 1 && `${source.position + 1} of ${source.length}`,
    source.length > 1 ? source.step_title : source.title,
    cloud?.stacked > 1 && `${cloud.stacked} stacked`,
    cloud && counted(cloud.total, "point"),
    cloud && drawn < cloud.total && `${drawn.toLocaleString("en")} drawn`,
  ];
  byId("where").textContent = byId("where").title = parts.filter(Boolean).join(" · ");
});
