// The starters: the offer, the free classes that one suggests, and a cloud of another one's place.

import { app } from "./app.js";
import { ask, byId, element, fill, say, sentence } from "./dom.js";

const KNOWS = {
  street: "road, sidewalks, cars, buildings and more",
  field: "tracks, grass, bushes, trees and more",
  indoor: "floors, walls, ceilings, furniture and more",
};
const dismissed = new Set();

async function start({ name, keeps_camera }) {
  const text = "This starter has other voxels or features, so what the camera has taught is taken back. The words stay, and teach again.";
  const isLoss = app.state.is_taught_by_camera && !keeps_camera;
  if (isLoss && !(await ask({ title: `Start from ${name}?`, text, yes: "Start" }))) return;
  app.run("add_starter", { name });
}

function starterButton(starter) {
  const { name, voxel_size, isLike } = starter;
  return element("button", {
    className: isLike ? "gap primary" : "gap",
    ariaLabel: `Start from ${name}`,
    title: `It knows ${KNOWS[name]}, and has voxels of ${voxel_size} m`,
    onclick: () => start(starter),
  }, name);
}

byId("free-suggested").onclick = () => app.run("free_suggested");

byId("other-place-close").onclick = () => {
  dismissed.add(app.state.place_warning);
  app.render();
};

app.renderers.push(({ starters, place, place_warning, suggested_free }) => {
  const offered = starters.map((each) => ({ ...each, isLike: each.name === place }));
  offered.sort((a, b) => b.isLike - a.isLike);
  byId("offer").hidden = !offered.length;
  fill(byId("starters"), offered, starterButton);
  const advice = offered[0]?.isLike
    ? `This cloud looks like the starter ${place}, which knows ${KNOWS[place]}.`
    : "A starter already knows the usual classes of its place.";
  say("offer-text", `${advice} Your clicks overrule it.`);
  say("free-suggested", suggested_free.length ? `Mark ${new Intl.ListFormat("en-GB").format(suggested_free)} as free` : "");
  say("other-place-text", sentence(place_warning));
  byId("other-place").hidden = !place_warning || dismissed.has(place_warning);
});
