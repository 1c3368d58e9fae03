// What is drawn over the cloud: the points that a tool takes, objects, markers and the tool itself.

import { drawObjects } from "./objects.js";
import { widthAt } from "./renderer.js";

const LIT = 0xffffffff; // White, as the bytes of an image.

/** An image of these points of a view. It lies over the cloud, so that hidden ones show too. */
export function litImage(points, { screen, width, height }, size) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let n = 0; n < points.length; n++) {
    const at = 3 * points[n];
    const across = Math.round(widthAt(size, screen[at + 2]));
    const left = Math.round(screen[at] - across / 2), top = Math.round(screen[at + 1] - across / 2);
    const right = Math.min(left + across, width), bottom = Math.min(top + across, height);
    for (let y = Math.max(top, 0); y < bottom; y++) {
      for (let x = Math.max(left, 0); x < right; x++) pixels[y * width + x] = LIT;
    }
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A marker has a `place` and a `color`, and may be `isBox`, `isUnsure` or `isLit`. */
export function drawOverlay(canvas, camera, scene) {
  const { lit, objects, classes, pointedId, markers, suggested, pointed, shape, brush, cursor } = scene;
  const context = canvas.getContext("2d");
  const scale = canvas.width / canvas.clientWidth;
  context.reset();
  context.scale(scale, scale);
  if (lit) Object.assign(context, { imageSmoothingEnabled: false }).drawImage(lit, 0, 0);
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
  if (pointed && !brush) outline(pointed, 6, {});

  context.beginPath();
  if (shape?.corners) for (const { x, y } of shape.corners) context.lineTo(x, y);
  else if (brush && cursor) context.arc(cursor.x, cursor.y, brush, 0, 2 * Math.PI);
  context.closePath();
  Object.assign(context, { strokeStyle: "black", lineWidth: 3, lineJoin: "round" }).stroke();
  Object.assign(context, { strokeStyle: "white", lineWidth: 1 }).stroke();
}
