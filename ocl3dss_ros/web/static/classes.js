// The list of classes, which is the legend too.

import { app } from "./app.js";
import { ask, byId, element, fill, percent, say, smallButton, swatch } from "./dom.js";
import { tool } from "./tools.js";

const input = byId("new-name");
let isLeftOver = false; // Whether the field has the focus only because a name was just added.

export function chooseNumber(number) {
  const numbered = app.state.classes[number - 1];
  if (numbered) app.choose(numbered.name);
}

byId("new-class").onsubmit = async (event) => {
  event.preventDefault();
  const name = app.typed;
  isLeftOver = true;
  if (app.scene.suggested) input.blur(); // The next Enter teaches it.
  if (name && !(await app.choose(name))) input.value ||= name;
  app.render();
};

// The focus stays, for the next name. Until that is begun, a digit is a class's key as elsewhere.
input.onkeydown = (event) => {
  if (!isLeftOver || !/^[1-9]$/.test(event.key) || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  input.blur();
  chooseNumber(Number(event.key));
};
input.onblur = input.onpointerdown = () => (isLeftOver = false);
input.oninput = () => {
  isLeftOver = false;
  app.render();
};

app.renderers.push(({ classes, clicks }) => {
  const counts = new Map();
  for (const { name } of clicks) counts.set(name, (counts.get(name) ?? 0) + 1);
  const shareOf = app.cloud?.shareOf ?? (() => 0);
  const hasShare = ({ id, is_learned }) => is_learned || shareOf(id) > 0; // A recording may have labels of its own.
  const rows = classes.map((each, place) => ({ ...each, place, hasShare: hasShare(each), clicks: counts.get(each.name) ?? 0 }));
  fill(byId("classes"), rows, row);
  byId("class-columns").hidden = !classes.length;
  let known = 0;
  classes.forEach(({ id, name }, place) => {
    const item = byId("classes").children[place];
    const isChosen = name === app.chosen;
    if (isChosen && !item.classList.contains("chosen")) item.scrollIntoView({ block: "nearest" });
    item.classList.toggle("chosen", isChosen);
    item.querySelector(".name").ariaCurrent = isChosen;
    item.querySelector(".share")?.replaceChildren(percent(shareOf(id)));
    known += shareOf(id);
  });
  const chosen = classes.find(({ name }) => name === app.chosen);
  const marks = chosen?.color ? [swatch(chosen.color)] : [];
  const verb = tool === "click" ? "Clicks teach" : "Marks are";
  const naming = app.chosen ? [...marks, `${verb} ${app.chosen}${chosen ? "" : ", a new class"}`] : [];
  byId("teaching").replaceChildren(...(tool === "eraser" ? ["The eraser takes marks and clicks off"] : naming));
  const isTaught = app.cloud?.total && classes.some(hasShare);
  say("unknown", isTaught ? `${percent(Math.max(1 - known - 1e-9, 0))} has no class` : "");
});

function row({ name, id, color, is_learned, is_free, free_height, made, place, hasShare, clicks }) {
  const key = element("kbd", {}, place < 9 ? `${place + 1}` : "");
  const title = [name, id !== null && `which has the label ${id}`, made && `made ${made}`].filter(Boolean).join(", ");
  const choose = element("button", { className: "name", title, onclick: () => app.choose(name) }, name);
  const figures = hasShare
    ? [element("span", { className: "column share" }), element("span", { className: "column" }, `${clicks}`)]
    : [element("span", { className: "quiet" }, "no click yet")];
  const free = element("input", {
    type: "checkbox",
    checked: is_free,
    ariaLabel: `${name} is free`,
    onchange: async () => (await app.run("set_free", { name, is_free: free.checked })) || (free.checked = is_free),
  });
  const upTo = `up to ${free_height.toFixed(2)} m`;
  const leave = free_height ? `through ${name}, ${upTo} high` : `on ${name}`;
  const about = `The robot may drive ${leave}.`;
  const height = is_free && free_height ? [element("span", { className: "quiet height" }, `free ${upTo}`)] : [];
  return element(
    "li", {}, key, color ? picker(name, color) : element("span", { className: "swatch untaught" }), choose, ...figures,
    element("label", { className: "column", title: about }, free),
    smallButton("✎", `Rename ${name}`, () => rename(name)),
    is_learned
      ? smallButton("×", `Forget ${name}`, () => forget(name))
      : smallButton("×", `Remove ${name}`, () => app.run("forget", { name, only_untaught: true })),
    ...height,
  );
}

function picker(name, color) {
  const well = element("input", {
    type: "color",
    className: "swatch",
    title: `Recolour ${name}`,
    value: `#${color.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`,
    onchange: () => app.run("recolor", { name, color: well.value.match(/\w\w/g).map((pair) => parseInt(pair, 16)) }),
  });
  return well;
}

async function rename(name) {
  const new_name = await ask({ title: `Rename ${name}`, yes: "Rename", value: name });
  if (new_name && new_name !== name) app.run("rename", { name, new_name });
}

async function forget(name) {
  const text = "Its clicks and all that it has learned go. Undo brings them back.";
  if (await ask({ title: `Forget ${name}?`, text, yes: "Forget" })) app.run("forget", { name });
}
