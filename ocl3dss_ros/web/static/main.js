// The page's start, and its keys. Each part that is imported adds its renderer to the app.

import { acceptSuggestion, stopSuggesting, suggest } from "./advice.js";
import { Watcher } from "./api.js";
import { app } from "./app.js";
import "./classes.js";
import "./clicks.js";
import { byId } from "./dom.js";
import "./hints.js";
import "./model.js";
import { toggleBox } from "./teaching.js";
import { step, toggle } from "./transport.js";
import { clouds, nextColouring, toggleMap, toggleObjects } from "./view.js";
import "./words.js";

const undo = () => app.run("undo");
const redo = () => app.run("redo");
const help = () => byId("help-dialog").showModal();

function flyToCursor() {
  const { scene } = app;
  const point = scene.cursor ? scene.pointAt(scene.cursor, 40) : -1;
  if (point >= 0) scene.flyTo(scene.placeOf(point));
}

const KEYS = {
  n: () => byId("new-name").focus(),
  s: suggest,
  enter: acceptSuggestion,
  escape: stopSuggesting,
  b: toggleBox,
  z: (event) => (event.shiftKey ? redo() : undo()),
  y: redo,
  " ": toggle,
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  c: nextColouring,
  m: toggleMap,
  o: toggleObjects,
  f: flyToCursor,
  h: () => app.scene.showAll(),
  "?": help,
};
for (let place = 0; place < 9; place++) {
  KEYS[place + 1] = () => app.state.classes[place] && app.choose(app.state.classes[place].name);
}

addEventListener("keydown", (event) => {
  const [key, { target }] = [event.key.toLowerCase(), event];
  if (!app.state || app.lost || document.querySelector("dialog[open]")) return;
  const isControls = [" ", "enter"].includes(key) && target.matches("button, a, select, aside input");
  if (isControls || key === "tab") return;
  // A closed menu would take a letter or an arrow as another class for its click.
  if (target.matches("#clicks select") && !event.altKey && !event.ctrlKey) event.preventDefault();
  else if (target.matches("input:not([type]), select")) return key === "escape" && target.blur();
  const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && !"zy".includes(key));
  if (isBrowsers || !KEYS[key] || (event.repeat && !key.startsWith("arrow"))) return;
  event.preventDefault();
  KEYS[key](event);
});

// After the mouse has used a control, Space and Enter go to the page and not to that control again.
addEventListener("click", ({ target, detail }) => detail && target.closest("button, a, [type=checkbox]")?.blur());
addEventListener("change", ({ target }) => target.matches("nav select, footer select") && target.blur());

byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("help").onclick = help;

app.renderers.push(({ next_undo, next_redo }) => {
  Object.assign(byId("undo"), { disabled: !next_undo, title: `Undo ${next_undo} (Z)` });
  Object.assign(byId("redo"), { disabled: !next_redo, title: `Redo ${next_redo} (Y)` });
});

new Watcher("state", {
  read: (response) => response.json(),
  take(state) {
    const isFirst = !app.state;
    [app.state, app.lost] = [{ ...state, receivedAt: performance.now() }, ""];
    app.render();
    if (isFirst) clouds.start();
  },
  fail(error) {
    const gone = "ocl3dss does not answer. If it was started again, open the new address that it printed.";
    app.lost = error instanceof TypeError ? gone : error.message;
    byId("hint-text").textContent = app.lost;
    app.render();
  },
}).start();
