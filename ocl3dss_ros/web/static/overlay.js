// What is drawn over the cloud: objects, markers, the suggestion's ring, the cursor's point and the box.

import { drawObjects } from "./objects.js";

/** A marker has a `place` and a `color`, and may be `isBox`, `isUnsure` or `isLit`. */
export function drawOverlay(canvas, camera, { objects, classes, pointedId, markers, suggested, pointed, box }) {
  const context = canvas.getContext("2d");
  const scale = canvas.width / canvas.clientWidth;
  context.reset();
  context.scale(scale, scale);
  drawObjects(context, camera, objects, classes, pointedId);

  const outline = (place, radius, { isBox, fill, stroke = "white", width = 1.5 }) => {
    const [x, y] = camera.project(place);
    context.beginPath();
    if (isBox) context.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    else context.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: "black", lineWidth: width + 2 }).stroke();
    if (fill) Object.assign(context, { fillStyle: fill }).fill();
    Object.assign(context, { strokeStyle: stroke, lineWidth: width }).stroke();
  };

  for (const { place, color, isBox, isUnsure, isLit } of markers) {
    const paint = isUnsure ? { stroke: `rgb(${color})` } : { fill: `rgb(${color})` };
    outline(place, isLit ? 10 : 5, { isBox, ...paint });
  }
  if (suggested) {
    outline(suggested, 20, { stroke: "#ffd27a", width: 3 });
    outline(suggested, 2.5, { fill: "#ffd27a", stroke: "#ffd27a" });
  }
  if (pointed) outline(pointed, 6, {});
  if (box) {
    context.setLineDash([5, 4]);
    Object.assign(context, { strokeStyle: "white", lineWidth: 1 });
    context.strokeRect(box.left, box.top, box.width, box.height);
  }
}
