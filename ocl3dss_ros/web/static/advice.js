// Suggested clicks, and the warning of an unfamiliar scene.

import { act } from "./api.js";
import { app } from "./app.js";
import { byId } from "./dom.js";
import { nearest } from "./picking.js";
import { teach } from "./teaching.js";
import { stand } from "./transport.js";

const JUDGE_EVERY = 1000; // ms
const FEW_CLICKS = 3;
let isOn = false, wasStill = false, isAsking = false;
let askedFor = "", judgedFor = "";
let skipped = [];

export const isSuggesting = () => isOn;

/** Start suggesting, or skip the suggestion that stands. */
export function suggest() {
  const { cloud, scene } = app;
  if (!cloud) return;
  if (!isOn) [isOn, wasStill, askedFor, skipped] = [true, false, "", []];
  else if (scene.suggested) skipped.push({ drawing: cloud.drawing, place: scene.suggested });
  if (!app.isStill) stand(true);
  app.render();
}

export function stopSuggesting() {
  isOn = false;
  app.scene.set({ suggested: null });
  app.render();
}

export function acceptSuggestion() {
  const { cloud, scene, pending } = app;
  if (scene.suggested && !pending.length) teach(nearest(cloud.xyz, scene.suggested)[0]);
}

byId("suggest").onclick = () => (isOn ? stopSuggesting() : suggest());
byId("skip").onclick = suggest;
byId("accept").onclick = acceptSuggestion;

app.renderers.push((state) => {
  const { kind, is_playing } = state.source;
  const isRunning = kind === "live" ? !app.isStill : is_playing;
  if (isOn && wasStill && isRunning) return stopSuggesting();
  wasStill ||= isOn && app.isStill;
  byId("suggest").textContent = isOn ? "Stop suggesting" : "Suggest the next click";
  Object.assign(byId("suggest"), { ariaPressed: isOn, disabled: !app.cloud });
  if (!isOn || question() === askedFor) return;
  app.scene.set({ suggested: null });
  if (app.cloud && app.isStill && !isAsking) ask(state);
});

const question = () => `${app.cloud?.drawing} ${app.state.revision} ${skipped.length}`;

async function ask({ clicks }) {
  const { drawing } = app.cloud;
  const clicked = clicks.map((click) => app.markerOf(click)).filter((marker) => marker && !marker.isUnsure);
  const avoided = [...clicked, ...skipped.filter((each) => each.drawing === drawing)];
  [isAsking, askedFor] = [true, question()];
  try {
    const place = await act("suggest", { drawing, avoided: avoided.map((each) => each.place) });
    if (isOn && question() === askedFor) {
      app.scene.set({ suggested: place });
      app.scene.flyTo(place);
    }
  } catch (error) {
    isOn = false;
    app.tell(error.message, true);
  }
  isAsking = false;
  app.render();
}

/** Until the classes have a few clicks each, even the scene that is being taught is unfamiliar. */
function isBeginning() {
  const { classes, clicks } = app.state;
  const isFew = clicks.length < FEW_CLICKS * classes.filter((each) => each.is_learned).length;
  return isFew && clicks.some((click) => app.markerOf(click));
}

async function judge() {
  if ((app.cloud?.tag ?? "") !== judgedFor) {
    judgedFor = app.cloud?.tag ?? "";
    const answer = await act("familiarity", { lidar: byId("lidar").value }).catch(() => ({}));
    byId("unfamiliar").hidden = !answer.is_low || isBeginning();
  }
  setTimeout(judge, JUDGE_EVERY);
}

judge();
