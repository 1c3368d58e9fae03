// Which points a cursor means. `screen` has x, y and depth for each point.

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

/** The point nearest to a position, and its distance. */
export function nearest(xyz, [x, y, z]) {
  let [best, least] = [-1, Infinity];
  for (let n = 0; n < xyz.length; n += 3) {
    const squared = (xyz[n] - x) ** 2 + (xyz[n + 1] - y) ** 2 + (xyz[n + 2] - z) ** 2;
    if (squared < least) [best, least] = [n / 3, squared];
  }
  return [best, Math.sqrt(least)];
}
