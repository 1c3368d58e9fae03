// The page's start, and its keys. Each part that is imported adds its renderer to the app.

import { acceptSuggestion, stopSuggesting, suggest } from "./advice.js";
import { app } from "./app.js";
import { chooseNumber } from "./classes.js";
import "./clicks.js";
import { connect } from "./connection.js";
import { byId } from "./dom.js";
import { ignoreSecondClicks } from "./gestures.js";
import "./hints.js";
import "./model.js";
import "./starters.js";
import { seekDoubt, toggleChecked } from "./timeline.js";
import { chooseTool, nextTake, resize, toggleTool } from "./tools.js";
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
  escape: () => (stopSuggesting(), chooseTool("click")),
  b: () => toggleTool("box"),
  l: () => toggleTool("lasso"),
  p: () => toggleTool("brush"),
  w: () => toggleTool("object"),
  e: () => toggleTool("eraser"),
  g: nextTake,
  "[": () => resize(-1),
  "]": () => resize(1),
  k: toggleChecked,
  d: seekDoubt,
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
for (let number = 1; number <= 9; number++) KEYS[number] = () => chooseNumber(number);

addEventListener("keydown", (event) => {
  const [key, { target }] = [event.key.toLowerCase(), event];
  if (!app.state || app.lost || document.querySelector("dialog[open]")) return;
  const isControls = [" ", "enter"].includes(key) && target.matches("button, a, select, aside input");
  if (isControls || key === "tab") return;
  // A closed menu would take a letter or an arrow as another class for its click.
  if (target.matches("#clicks select") && !event.altKey && !event.ctrlKey) event.preventDefault();
  else if (target.matches("input:not([type]), select")) return key === "escape" && target.blur();
  // Many keyboards need AltGr for a bracket.
  const isBrowsers = event.altKey ? !"[]".includes(key) : (event.ctrlKey || event.metaKey) && !"zy".includes(key);
  if (isBrowsers || !KEYS[key] || (event.repeat && !/^arrow|[[\]]/.test(key))) return;
  event.preventDefault();
  KEYS[key](event);
});

// After the mouse has used a control, Space and Enter go to the page and not to that control again.
addEventListener("click", ({ target, detail }) => detail && target.closest("button, a, [type=checkbox]")?.blur());
addEventListener("change", ({ target }) => target.matches("main select, #size") && target.blur());

byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("help").onclick = help;

app.renderers.push(({ next_undo, next_redo }) => {
  Object.assign(byId("undo"), { disabled: !next_undo, title: `Undo ${next_undo} (Z)` });
  Object.assign(byId("redo"), { disabled: !next_redo, title: `Redo ${next_redo} (Y)` });
});

ignoreSecondClicks();
connect(() => clouds.start());
