// The ways to colour a cloud, each with its key.

import { element, swatch } from "./dom.js";

const RAMP = [[88, 62, 168], [48, 128, 200], [40, 186, 158], [150, 216, 76], [253, 231, 60]];
const GREYS = [[70, 70, 70], [255, 255, 255]];
const UNKNOWN = [[245, 240, 228], [118, 128, 146]]; // What stands is lighter than the ground.
const REASONS = [
  ["free", [70, 190, 120]],
  ["obstacle", [235, 85, 75]],
  ["ground that is not free", [245, 175, 60]],
  ["untaught ground", [150, 130, 220]],
];
const MAP_DIMMING = 0.7;

/** Percentiles of some of the values at `first`, `first + 3`, and so on. */
export function percentiles(xyz, first, ...shares) {
  const count = xyz.length / 3;
  const sample = Float32Array.from({ length: Math.min(count, 2000) }, (_, n) =>
    xyz[3 * (count > 2000 ? (n * 104729) % count : n) + first],
  ).sort();
  return shares.map((share) => sample[Math.floor(share * (sample.length - 1))] ?? 0);
}

/** Three bytes for each point. The map has only some of the fields, and else shows its classes. */
export function colorsOf(cloud, mode, classes, isMap = false) {
  const count = cloud.xyz.length / 3;
  const colors = new Uint8Array(3 * count);
  const put = (i, color, gain) => {
    for (let k = 0; k < 3; k++) colors[3 * i + k] = color[k] * gain * (isMap ? MAP_DIMMING : 1);
  };
  const paint = (values, palette) => values.forEach((value, i) => put(i, palette[value], 1));
  if (mode === "rgb" && cloud.rgb) return cloud.rgb;
  if (mode === "confidence") paint(cloud.confidence, spread(RAMP));
  else if (mode === "height") paint(heights(cloud.xyz), spread(RAMP));
  else if (mode === "intensity" && cloud.intensity) paint(cloud.intensity, spread(GREYS));
  else if (mode === "obstacle" && cloud.reason) paint(cloud.reason, REASONS.map(([, color]) => color));
  else {
    const palette = [];
    for (const { id, color } of classes) if (id !== null) palette[id] = color;
    const shades = cloud.intensity ?? heights(cloud.xyz);
    for (let i = 0; i < count; i++) {
      const [color, shade] = [palette[cloud.label[i]], shades[i] / 255];
      if (color) put(i, color, 0.7 + 0.3 * shade);
      else put(i, UNKNOWN[cloud.on_ground?.[i] ?? 1], 0.6 + 0.4 * shade);
    }
  }
  return colors;
}

/** What the colours mean. The classes have their own list. */
export function keyOf(cloud, mode, hasFreeClass) {
  const ramp = (low, stops, high) => {
    const bar = element("span", { className: "ramp" });
    bar.style.background = `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`;
    return [low, bar, high];
  };
  if (mode === "confidence") return ramp("unsure", RAMP, "sure");
  if (mode === "intensity") return ramp("dark", GREYS, "bright");
  if (mode === "height") {
    const [low, high] = percentiles(cloud.xyz, 2, 0.02, 0.98);
    return ramp("low", RAMP, `${(high - low).toFixed(1)} m higher`);
  }
  if (mode !== "obstacle") return [];
  if (!hasFreeClass) return [swatch(REASONS[1][1]), "All is an obstacle until you mark a class free."];
  return REASONS.flatMap(([name, color]) => [swatch(color), name]);
}

function heights(xyz) {
  const [low, high] = percentiles(xyz, 2, 0.02, 0.98);
  const bytes = new Uint8ClampedArray(xyz.length / 3);
  for (let i = 0; i < bytes.length; i++) bytes[i] = (255 * (xyz[3 * i + 2] - low)) / (high - low);
  return bytes;
}

/** 256 colours through these stops. */
function spread(stops) {
  return Array.from({ length: 256 }, (_, value) => {
    const place = (value / 256) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(place));
    return from.map((channel, k) => channel + (to[k] - channel) * (place % 1));
  });
}
