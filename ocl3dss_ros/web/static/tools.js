// The chosen tool with its filter, and the shape that a drag with it draws.

import { app } from "./app.js";
import { SET_BY } from "./colors.js";
import { byId, element, fill } from "./dom.js";
import { Outline, Stroke } from "./selection.js";

const [take, keep, size] = ["take", "keep", "size"].map(byId);
const buttons = [...byId("tools").children];
const NO_CLASS = ","; // No name has a comma.

export let tool = "click";

const isBrushing = () => tool === "brush" || tool === "eraser";
export const isDrawing = () => isBrushing() || tool === "box" || tool === "lasso";

export function chooseTool(name) {
  tool = name;
  app.render();
}

/** A tool's key, pressed again, puts it down. */
export const toggleTool = (name) => chooseTool(tool === name ? "click" : name);

export function nextTake() {
  if (tool !== "click") take.selectedIndex = (take.selectedIndex + 1) % take.length;
  app.render();
}

export function resize(steps) {
  size.valueAsNumber += steps;
  app.render();
}

const radius = () => Math.round(2 ** (size.valueAsNumber / 2));

/** The shape of a drag from `start`. With Shift it is a box, whatever the tool. */
export function shapeFrom(start, isShifted) {
  const view = app.scene.view(tool === "eraser" ? isErasable : undefined);
  const isFrontOnly = tool === "click" || take.value === "front";
  if (isShifted || !isBrushing()) return new Outline(view, start, { isBox: isShifted || tool === "box", isFrontOnly });
  return new Stroke(view, start, { radius: radius(), isFrontOnly, keepsToKind: isFrontOnly && tool === "brush" });
}

const isErasable = ({ set_by }, point) => set_by[point] !== SET_BY.model && set_by[point] !== SET_BY.input;

for (const button of buttons) button.onclick = () => chooseTool(button.value);
take.onchange = keep.onchange = size.oninput = () => app.render();

app.renderers.push(({ classes }) => {
  for (const button of buttons) button.ariaPressed = button.value === tool;
  const numbered = classes.filter(({ id }) => id !== null);
  const kept = keep.value;
  const options = [["", "any class"], ...numbered.map(({ name }) => [name, name]), [NO_CLASS, "no class"]];
  fill(keep, options, ([value, text]) => element("option", { value }, text));
  keep.value = options.some(([value]) => value === kept) ? kept : "";
  byId("tool-options").hidden = tool === "click" || !app.cloud;
  size.parentElement.hidden = !isBrushing();
  byId("turning").hidden = !isDrawing();

  const isFiltered = tool !== "click";
  const keptId = keep.value === NO_CLASS ? null : numbered.find(({ name }) => name === keep.value)?.id;
  app.scene.set({
    onlyGround: isFiltered ? { raised: 0, ground: 1 }[take.value] : undefined,
    onlyLabel: isFiltered ? keptId : undefined,
    brush: isBrushing() ? radius() : 0,
  });
});
