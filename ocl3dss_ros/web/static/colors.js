// The ways to colour a cloud, each with its key.

import { element, swatch } from "./dom.js";

const RAMP = [[88, 62, 168], [48, 128, 200], [40, 186, 158], [150, 216, 76], [253, 231, 60]];
const GREYS = [[70, 70, 70], [255, 255, 255]];
const UNKNOWN = [[215, 212, 205], [118, 128, 146]]; // What stands is lighter than the ground.
const REASONS = [
  ["free", [70, 190, 120]],
  ["obstacle", [235, 85, 75]],
  ["ground that is not free", [245, 175, 60]],
  ["untaught ground", [150, 130, 220]],
  ["edge of a drop", [70, 200, 255]],
];
/** Who gave a point its class, as in core/set_by.py. */
export const SET_BY = { model: 0, input: 1, person: 5, checked: 6 };
export const SETTERS = [
  ["the model", [110, 118, 132]],
  ["the recording", [185, 130, 225]],
  ["a click on another scan", [70, 110, 200]],
  ["a click nearby", [90, 205, 245]],
  ["a mark on another scan", [225, 120, 50]],
  ["a person", [255, 225, 70]],
  ["a checked scan", [70, 190, 120]],
];
const FIELDS = { obstacle: "reason", set_by: "set_by", intensity: "intensity", rgb: "rgb" };
const NO_VALUE = [75, 78, 86];
const MAP_DIMMING = 0.7;

/** Percentiles of some of the values at `first`, `first + 3`, and so on. */
export function percentiles(xyz, first, ...shares) {
  const count = xyz.length / 3;
  const sample = Float32Array.from({ length: Math.min(count, 2000) }, (_, n) =>
    xyz[3 * (count > 2000 ? (n * 104729) % count : n) + first],
  ).sort();
  return shares.map((share) => sample[Math.floor(share * (sample.length - 1))] ?? 0);
}

/** A colour as one number, which WebGL reads as four bytes. */
const packed = ([red, green, blue], gain = 1) =>
  (red * gain) | ((green * gain) << 8) | ((blue * gain) << 16);

/** A packed colour for each point. A map is coloured on the scale of the cloud that it is `beside`. */
export function colorsOf(cloud, mode, classes, beside = null) {
  const colors = new Uint32Array(cloud.xyz.length / 3);
  const dimming = beside ? MAP_DIMMING : 1;
  const paint = (values, palette) => {
    const table = Uint32Array.from(palette, (color) => packed(color, dimming));
    for (let i = 0; i < colors.length; i++) colors[i] = table[values[i]];
  };
  const { rgb, intensity, reason, label, on_ground } = cloud;
  if (FIELDS[mode] && !cloud[FIELDS[mode]]) colors.fill(packed(NO_VALUE));
  else if (mode === "confidence") paint(cloud.confidence, spread(RAMP));
  else if (mode === "height") paint(heights(cloud.xyz, beside?.xyz), spread(RAMP));
  else if (mode === "intensity") paint(intensity, spread(GREYS));
  else if (mode === "obstacle") paint(reason, REASONS.map(([, color]) => color));
  else if (mode === "set_by") paint(cloud.set_by, SETTERS.map(([, color]) => color));
  else if (mode === "rgb") {
    for (let i = 0; i < colors.length; i++) colors[i] = packed([rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]]);
  } else {
    // Each colour in a few shades, so that surfaces keep their texture.
    const shaded = (color) =>
      Uint32Array.from({ length: 16 }, (_, shade) => packed(color, dimming * (0.67 + 0.022 * shade)));
    const [known, unknown, shades] = [[], UNKNOWN.map(shaded), intensity ?? heights(cloud.xyz)];
    for (const { id, color } of classes) if (id !== null) known[id] = shaded(color);
    for (let i = 0; i < colors.length; i++) {
      colors[i] = ((label[i] < known.length && known[label[i]]) || unknown[on_ground[i]])[shades[i] >> 4];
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
  const listed = (entries) => entries.map(([name, color]) => element("span", { className: "row" }, swatch(color), name));
  if (mode === "set_by") return listed(SETTERS);
  if (mode !== "obstacle") return [];
  if (!hasFreeClass) return [swatch(REASONS[1][1]), "All is an obstacle until you mark a class free."];
  return listed(REASONS);
}

function heights(xyz, scale = xyz) {
  const [low, high] = percentiles(scale, 2, 0.02, 0.98);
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
