// Finishing a recording: the strip of what is checked and in doubt, and the stacked map.

import { app } from "./app.js";
import { byId, counted, element, fill } from "./dom.js";
import { seek } from "./transport.js";

const STACKS = [1, 5, 11, 21, 41];
const DOUBT = "#e0a040", CHECKED = "#46be78", UNSURVEYED = "#ffffff18";
const THUMB = 4; // The slider's width in pixels, as in the style sheet.
const strip = byId("strip");

export function toggleChecked() {
  const { cloud, state } = app;
  if (cloud && state.source.kind === "recording") app.run("check", { drawing: cloud.drawing, is_checked: !cloud.is_checked });
}

/** Go to the unchecked scan that is most in doubt, and from one of those to the next. */
export function seekDoubt() {
  const { kind, position } = app.state.source;
  if (kind !== "recording") return;
  const ranked = inDoubt(app.state.source).toSorted((a, b) => b[1] - a[1]).map(([at]) => at);
  if (!ranked.length) return app.tell("no unchecked scan is known to be in doubt");
  const isWalking = position === lastSought;
  seek((lastSought = ranked[isWalking ? (ranked.indexOf(position) + 1) % ranked.length : 0]));
}

let lastSought = null;

function inDoubt({ doubt, checked }) {
  const done = new Set(checked);
  return doubt.filter(([at]) => !done.has(at));
}

byId("checked").onclick = toggleChecked;
byId("doubt").onclick = seekDoubt;
byId("stack").onchange = async ({ target }) => {
  if (!(await app.run("stack", { scans: Number(target.value) }))) target.value = app.state.source.stack;
};
new ResizeObserver(() => app.state?.source.kind === "recording" && draw(app.state.source)).observe(strip);

let shown = null;

app.renderers.push(({ source }) => {
  byId("checked").hidden = source.kind !== "recording";
  if (source.kind !== "recording") return;
  Object.assign(byId("checked"), { ariaPressed: Boolean(app.cloud?.is_checked), disabled: !app.cloud });
  if (source === shown) return;
  if (source.stack !== shown?.stack) {
    const stacks = [...new Set([...STACKS, source.stack])].sort((a, b) => a - b);
    fill(byId("stack"), stacks, (value) => element("option", { value }, value > 1 ? `Stack ${value} scans` : "One scan"));
    byId("stack").value = source.stack;
  }
  shown = source;
  const { checked, length, surveyed } = source;
  const survey = surveyed < length ? ` Labels travel through the first ${counted(surveyed, "scan")} so far.` : "";
  byId("position").title = `Green is checked: ${checked.length} of ${length}. The bars are the model's doubt.${survey}`;
  draw(source);
});

function draw(source) {
  const { length, checked, surveyed } = source;
  const { clientWidth: width, clientHeight: height } = strip;
  Object.assign(strip, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = strip.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const step = (width - THUMB) / Math.max(length - 1, 1);
  const bar = (at, across, share) =>
    context.fillRect(THUMB / 2 + at * step - across / 2, height * (1 - share), across, height * share);

  context.fillStyle = UNSURVEYED;
  if (surveyed < length) context.fillRect(surveyed * step, 0, width, height);
  context.fillStyle = DOUBT;
  const doubt = inDoubt(source);
  const most = Math.max(...doubt.map(([, value]) => value), 0.01);
  for (const [at, value] of doubt) bar(at, Math.max(2, Math.min(0.7 * Math.max(step, width / 100), 24)), (0.9 * value) / most);
  context.fillStyle = CHECKED;
  for (const at of checked) bar(at, Math.max(step, 2), 0.35);
}
