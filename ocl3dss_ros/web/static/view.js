// Keeps the cloud and the map up to date, and colours them as the toolbar says.

import { sleep, unpack, Watcher } from "./api.js";
import { app } from "./app.js";
import { keyOf, SET_BY, SETTERS } from "./colors.js";
import { byId, percent, say } from "./dom.js";
import { Scene } from "./scene.js";

const select = byId("colouring");
let isFitted = false;
let shownClasses = "";

const scene = (app.scene = new Scene((point) => app.onPoint.forEach((tell) => tell(point))));

app.onPoint.push((point) => {
  if (point < 0) return say("pointed", "");
  const { label, confidence, set_by } = scene.painted;
  const name = app.state.classes.find((each) => each.id === label[point])?.name;
  if (set_by[point] !== SET_BY.model) say("pointed", `${name ?? "no class"}, set by ${SETTERS[set_by[point]][0]}`);
  else say("pointed", name ? `${name}, the model is ${percent(confidence[point] / 255)} sure` : "no class yet");
});

export const clouds = new Watcher("cloud", {
  query: () => ({ lidar: byId("lidar").value, drawing: app.cloud?.drawing ?? "" }),
  read: unpack,
  fail: (error) => app.lost || error instanceof TypeError || app.tell(error.message, true),
  async take(content) {
    await app.unpressed;
    const start = performance.now();
    app.cloud = !content.tag ? null : content.xyz ? content : { ...app.cloud, ...content };
    if (app.cloud) app.cloud.shareOf = sharesOf(app.cloud.label);
    scene.set({ cloud: app.cloud });
    if (app.cloud?.total && !isFitted) {
      isFitted = true;
      scene.showAll(0);
    }
    app.render();
    const isCurrent = () => app.state.revision <= content.revision;
    const isEarly = () => performance.now() - start < 1000 * (app.state.source.period ?? 0);
    // New clouds would push out the one that waiting clicks were made on.
    while (!app.isStill && (app.pending.length || (isEarly() && isCurrent()))) await sleep(20);
  },
});

const maps = new Watcher("map", { read: unpack, take: (map) => scene.set({ map }) });

function sharesOf(labels) {
  const counts = new Uint32Array(1 << 16);
  for (let i = 0; i < labels.length; i++) counts[labels[i]]++;
  return (id) => (id === null ? 0 : counts[id] / (labels.length || 1));
}

export function toggleMap() {
  if (!app.state.fuses) return app.tell("there is no map: start ocl3dss with --fuse to make one");
  const isOn = byId("map").ariaPressed !== "true";
  byId("map").ariaPressed = isOn;
  if (isOn) return maps.start();
  maps.stop();
  scene.set({ map: null });
}

export function toggleObjects() {
  if (!app.state.finds_objects) return app.tell("there are no objects: start ocl3dss with --objects");
  scene.set({ showsObjects: !scene.showsObjects });
  app.render();
}

export function nextColouring() {
  const options = [...select.options].filter((option) => !option.disabled);
  options[(options.findIndex((option) => option.selected) + 1) % options.length].selected = true;
  app.render();
}

byId("map").onclick = toggleMap;
byId("objects").onclick = toggleObjects;
byId("home").onclick = () => scene.showAll();
byId("lidar").onchange = () => clouds.start();
select.onchange = () => app.render();

app.renderers.push(({ classes, voxel_size, fuses, finds_objects }) => {
  const { cloud } = app;
  const isAwaited = (paint) => paint.drawing === cloud?.drawing && paint.revision > cloud.revision;
  if (!app.paints.every(isAwaited)) app.paints = app.paints.filter(isAwaited);
  for (const option of select.options) {
    if (cloud && ["intensity", "rgb"].includes(option.value)) option.disabled = !cloud[option.value];
  }
  if (select.selectedOptions[0].disabled) select.value = "class";
  byId("map").ariaDisabled = !fuses;
  byId("map").title = fuses ? "Show the fused map (M)" : "Start ocl3dss with --fuse to make a map";
  Object.assign(byId("objects"), { hidden: !finds_objects, ariaPressed: scene.showsObjects });
  scene.set({ mode: select.value, voxelSize: voxel_size, paints: app.paints });
  if (shownClasses !== (shownClasses = JSON.stringify(classes))) scene.set({ classes });
  const hasFreeClass = classes.some((each) => each.is_free);
  byId("scale").replaceChildren(...(cloud ? keyOf(cloud, select.value, hasFreeClass) : []));
});
