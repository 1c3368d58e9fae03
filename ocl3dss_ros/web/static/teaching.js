// What the mouse does in the cloud: it moves the view, and it teaches.

import { app } from "./app.js";
import { byId } from "./dom.js";
import { listenForGestures } from "./gestures.js";

const FINGER = 24; // Its reach, in pixels.
let release = () => {};

/** Teach the chosen class at these points of the cloud. A name that is only typed is chosen too. */
export async function teach(points) {
  if (byId("new-name").value.trim()) byId("new-class").requestSubmit();
  const { chosen: name, cloud, scene } = app;
  if (!name) {
    byId("new-name").focus();
    return app.tell("name or choose a class first", true);
  }
  const marker = { place: scene.placeOf(points[points.length >> 1]), color: [255, 255, 255] };
  app.pending.push(marker);
  app.render();
  await app.run("teach", { name, drawing: cloud.drawing, points });
  app.pending = app.pending.filter((each) => each !== marker);
  app.render();
}

export function toggleBox() {
  byId("box").ariaPressed = byId("box").ariaPressed !== "true";
  app.render();
}

byId("box").onclick = toggleBox;

listenForGestures(byId("overlay"), {
  isBoxing: () => byId("box").ariaPressed === "true",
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
    const point = app.scene.pointAt(cursor, isFinger ? FINGER : undefined);
    if (point >= 0) teach([point]);
    else if (app.cloud) app.tell("this cloud has no point there");
  },

  box(box, isFinal) {
    app.scene.set({ box });
    if (!isFinal) return;
    if (byId("box").ariaPressed === "true") toggleBox(); // The next drag turns the view again.
    const points = app.scene.pointsIn(box);
    if (points.length) teach(points);
    else if (app.cloud) app.tell("this cloud has no point in that box");
  },
});
