// The words over the cloud: what to do next, and what is wrong.

import { isSuggesting } from "./advice.js";
import { app } from "./app.js";
import { byId, say, sentence } from "./dom.js";
import { tool } from "./tools.js";

const COMPILING = "The very first start compiles for about half a minute.";

byId("resume").onclick = () => app.run("pause", { is_paused: false });

app.renderers.push((state) => {
  const { source, warning, is_paused } = state;
  const [text, isSuggested] = [hint(state), Boolean(app.scene.suggested) && !app.lost && !is_paused];
  say("hint-text", text);
  byId("hint").hidden = !text;
  byId("skip").hidden = !isSuggested;
  byId("resume").hidden = !is_paused || !app.cloud || Boolean(app.lost);
  say("accept", isSuggested && app.chosen ? `Teach it as ${app.chosen}` : "");
  const isKnown = app.told && warning.includes(app.told);
  say("warning", app.lost ? "" : sentence(source.fault || (isKnown ? "" : warning)));
  document.body.classList.toggle("offline", Boolean(app.lost));
  document.body.classList.toggle("empty", Boolean(app.lost) || !app.cloud);
});

function hint({ source, classes, is_paused, words }) {
  const { chosen, cloud, scene } = app;
  if (app.lost) return app.lost + (app.pending.length ? " What you have just clicked counts if it goes on: do not click it again." : "");
  if (!scene.renderer.gl) return "This browser has no WebGL, so it cannot draw the cloud.";
  if (!cloud && source.kind === "live") return `Waiting for the first cloud on ${source.title}.`;
  if (!cloud && source.fault) return "This cloud cannot be shown.";
  if (!cloud) return `Reading ${source.title}…${source.is_warming_up ? ` ${COMPILING}` : ""}`;
  if (!cloud.total) return "This cloud has no valid point.";
  if (is_paused) return "Learning is paused, so clicks are refused.";
  if (cloud.is_checked) return "This scan is checked, so its labels stay as they are.";
  if (source.is_warming_up && app.pending.length) return `Your click is waiting. ${COMPILING}`;
  if (scene.suggested) return "What is in the ring? Choose or name its class.";
  if (isSuggesting()) return "Looking for the best place…";
  const learned = classes.filter((each) => each.is_learned).map((each) => each.name);
  if (tool === "eraser") return "";
  if (!chosen) {
    if (learned.length) return "Choose a class, and click where the colours are wrong.";
    if (words) return "The camera has not taught anything yet. You can also choose a class, and click.";
    return classes.length ? "Choose a class from the list." : "Start by naming a class, such as road.";
  }
  if (tool !== "click") return learned.includes(chosen) ? "" : `Now mark some ${chosen}.`;
  if (!learned.includes(chosen)) {
    const view = learned.length ? "" : " Drag to turn the view, and scroll or pinch to zoom.";
    return `Now click on ${chosen} in the cloud.${view}`;
  }
  return learned.length === 1 && !source.has_existing_labels ? `Click on more ${chosen} where it is grey, or name a second class.` : "";
}
