// The objects' boxes over the cloud. One that moves or is pointed at also has its name.

import { along } from "./camera.js";

const UNKNOWN = [200, 200, 200];
// Corner n lies ahead if n & 1, to the left if n & 2, and on top if n & 4.
const EDGES = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((n) => [1, 2, 4].filter((bit) => !(n & bit)).map((bit) => [n, n | bit]));

/** `pointed` is the id of the object under the cursor. */
export function drawObjects(context, camera, objects, classes, pointed) {
  const colors = new Map(classes.map(({ id, color }) => [id, color]));
  Object.assign(context, { font: "12px system-ui", textAlign: "center" });
  for (const object of objects) {
    const { id, label, centre, size, velocity, moving, caption } = object;
    const isNamed = moving || id === pointed;
    const corners = camera.project(cornersOf(object));
    const line = (screen, from, to) => {
      context.moveTo(screen[3 * from], screen[3 * from + 1]);
      context.lineTo(screen[3 * to], screen[3 * to + 1]);
    };
    if (corners.some(Number.isNaN)) continue;
    context.beginPath();
    for (const [from, to] of EDGES) line(corners, from, to);
    if (moving) line(camera.project([...centre, ...along(centre, velocity, 1)]), 0, 1);
    const strokeStyle = `rgba(${colors.get(label) ?? UNKNOWN},${isNamed ? 1 : 0.45})`;
    Object.assign(context, { strokeStyle, lineWidth: isNamed ? 2 : 1 }).stroke();
    if (!isNamed) continue;
    const [x, y] = camera.project(along(centre, [0, 0, 1], size[2] / 2));
    Object.assign(context, { strokeStyle: "black", lineWidth: 3 }).strokeText(caption, x, y - 12);
    Object.assign(context, { fillStyle: "white" }).fillText(caption, x, y - 12);
  }
}

function cornersOf({ centre, size, yaw }) {
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  return [0, 1, 2, 3, 4, 5, 6, 7].flatMap((n) => {
    const [x, y, z] = size.map((length, axis) => length * (((n >> axis) & 1) - 0.5));
    return along(centre, [cos * x - sin * y, sin * x + cos * y, z], 1);
  });
}
