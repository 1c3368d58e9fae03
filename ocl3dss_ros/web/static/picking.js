// Which points a cursor or a box means. `screen` has x, y and depth for each point.

import { widthAt } from "./renderer.js";

/** The point that is drawn at a pixel, or else the nearest within `reach` pixels, or else -1. */
export function pick(screen, size, x, y, reach) {
  let [best, leastGap, leastDepth] = [-1, reach, Infinity];
  for (let n = 0; n < screen.length; n += 3) {
    const dx = Math.abs(screen[n] - x);
    if (!(dx < 2 * reach)) continue;
    const [dy, depth] = [Math.abs(screen[n + 1] - y), screen[n + 2]];
    const half = widthAt(size, depth) / 2;
    const gap = Math.hypot(Math.max(dx - half, 0), Math.max(dy - half, 0));
    if (gap < leastGap || (gap === leastGap && depth < leastDepth)) {
      [best, leastGap, leastDepth] = [n / 3, gap, depth];
    }
  }
  return best;
}

/**
 * The points in a box that go with what is in its middle. That is either the ground, or an object
 * without the ground round it and without what shows behind or in front of it.
 */
export function pickBox(screen, onGround, focal, { left, top, width, height }) {
  const [x, y] = [left + width / 2, top + height / 2];
  const inside = [];
  const offCentre = (i) =>
    Math.max(Math.abs(screen[3 * i] - x) / width, Math.abs(screen[3 * i + 1] - y) / height);
  for (let i = 0; i < onGround.length; i++) if (offCentre(i) <= 0.5) inside.push(i);
  const central = inside.filter((i) => offCentre(i) <= 0.25);
  const voters = central.length ? central : inside;
  const raised = voters.filter((i) => !onGround[i]);
  // Points are sparse, so much ground shows through an object.
  if (4 * raised.length <= voters.length) return inside.filter((i) => onGround[i]);
  const depths = Float32Array.from(raised, (i) => screen[3 * i + 2]).sort();
  const front = depths[depths.length >> 2];
  const reach = (Math.hypot(width, height) * front) / focal;
  return inside.filter((i) => !onGround[i] && Math.abs(screen[3 * i + 2] - front) <= reach);
}

/** The point nearest to a position, and its distance. */
export function nearest(xyz, [x, y, z]) {
  let [best, least] = [-1, Infinity];
  for (let n = 0; n < xyz.length; n += 3) {
    const squared = (xyz[n] - x) ** 2 + (xyz[n + 1] - y) ** 2 + (xyz[n + 2] - z) ** 2;
    if (squared < least) [best, least] = [n / 3, squared];
  }
  return [best, Math.sqrt(least)];
}
