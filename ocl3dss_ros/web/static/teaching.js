// What the mouse does in the cloud: it moves the view, and it teaches, marks and erases.

import { act, newestState } from "./api.js";
import { app } from "./app.js";
import { byId } from "./dom.js";
import { listenForGestures } from "./gestures.js";
import { subset } from "./selection.js";
import { isDrawing, shapeFrom, tool } from "./tools.js";

const FINGER = 24; // Its reach, in pixels.
const CHECKED = "this scan is checked: press Checked again to change it";
let release = () => {};
let object = null; // The one that was last asked for: its cloud's `tag`, and its `points` once known.

/** Teach the chosen class at a point of the cloud, from where it spreads. */
export function teach(point) {
  const name = nameToTeach();
  if (name) edit("teach", name, [point]);
}

function mark(points) {
  const name = nameToTeach();
  if (name) edit("mark", name, points);
}

/** The class that the page names. One that is only typed is chosen now. */
function nameToTeach() {
  const name = app.chosen;
  if (!name) {
    byId("new-name").focus();
    app.tell("name or choose a class first", true);
  } else if (app.typed) app.choose(name);
  return name;
}

/** The points, which may be promised, are painted until their labels come or the edit is refused. */
async function edit(action, name, points) {
  const { drawing } = app.cloud;
  const paint = { drawing, name, points: [], revision: Infinity };
  const repaint = (changes) => {
    Object.assign(paint, changes);
    app.paints = [...app.paints.filter((each) => each !== paint), paint];
    app.render();
  };
  app.pending.push(paint);
  const known = Promise.resolve(points).then((found) => repaint({ points: found }));
  const isDone = await app.inTurn(async () => {
    await known;
    return paint.points.length && app.runNow(action, { name, drawing, points: Array.from(paint.points) });
  });
  app.pending = app.pending.filter((each) => each !== paint);
  const state = isDone && (await newestState().catch(() => null));
  paint.revision = state ? state.revision : -Infinity;
  app.render();
}

/** The points of the whole object at a point, as far as the filter lets them through. */
function objectAt(point) {
  const { cloud, scene } = app;
  const { allowed } = scene.view();
  const isLit = object?.tag === cloud.tag && object.points?.includes(point);
  const whole = isLit ? Promise.resolve(object.points) : act("object_at", { drawing: cloud.drawing, point });
  return whole.then(
    (points) => {
      const taken = subset(points, (each) => allowed[each]);
      if (!taken.length) app.tell("the filter leaves no point of that object");
      return taken;
    },
    (error) => (app.tell(error.message, true), []),
  );
}

/** Light up the object under the cursor. One is asked for at a time, and none of a running cloud. */
async function previewObject(point) {
  const { cloud, scene } = app;
  const isWanted = tool === "object" && point >= 0 && app.isStill && !cloud.is_checked;
  const isKnown = isWanted && object?.tag === cloud.tag && object.points && (object.point === point || object.points.includes(point));
  const lit = isKnown ? object.points : null;
  if (scene.object !== lit) scene.set({ object: lit });
  if (!isWanted || isKnown || (object && !object.points)) return;
  const asked = (object = { tag: cloud.tag, point, points: null });
  asked.points = Uint32Array.from(await act("object_at", { drawing: cloud.drawing, point }).catch(() => []));
  scene.draw();
}

app.onPoint.push(previewObject);

listenForGestures(byId("overlay"), {
  isDrawing,
  hover: (cursor) => app.scene.set({ cursor }),
  turn: (dx, dy) => app.scene.camera.turn(dx, dy),
  pan: (dx, dy) => app.scene.camera.pan(dx, dy),

  zoom(factor, cursor) {
    const point = cursor ? app.scene.pointAt(cursor, 40) : -1;
    app.scene.camera.zoom(factor, point < 0 ? undefined : app.scene.placeOf(point));
  },

  press(mayTeach) {
    release();
    if (mayTeach) app.unpressed = new Promise((resolve) => (release = resolve));
  },

  tap(cursor, isFinger) {
    if (!app.cloud) return;
    if (app.cloud.is_checked) return app.tell(CHECKED, true);
    if (app.scene.brush) return this.finish();
    if (isDrawing()) return app.tell(`drag the ${tool} round the points, or press Esc to click`);
    const point = app.scene.pointAt(cursor, isFinger ? FINGER : undefined);
    if (point < 0) return app.tell("this cloud has no point there");
    if (tool === "click") return teach(point);
    const name = nameToTeach();
    if (name) edit("mark", name, objectAt(point));
  },

  begin: (start, isShifted) => app.cloud && app.scene.set({ shape: shapeFrom(start, isShifted) }),
  cancel: () => app.scene.set({ shape: null }),

  extend(cursor) {
    app.scene.shape?.extend(cursor);
    app.scene.set({ cursor: app.scene.brush ? cursor : null });
  },

  finish() {
    const points = app.scene.shape?.points;
    if (!points) return;
    if (app.cloud.is_checked) app.tell(CHECKED, true);
    else if (!points.length) app.tell(tool === "eraser" ? "there is no mark or click to erase there" : "that takes no point");
    else if (tool === "eraser") edit("erase", undefined, points);
    else mark(points);
  },
});
