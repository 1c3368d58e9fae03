// Which points a box, a lasso or a brush takes.
//
// A view has `screen` with x, y and depth for each point, `onGround`, `focal`, its `width` and
// `height`, and `allowed` with 1 for each point that the filter lets through.

const MAX_SAMPLE = 4000;

/** A box or a lasso. With `isFrontOnly`, it takes only what goes with the thing in its middle. */
export class Outline {
  #points = null;

  constructor(view, start, { isBox, isFrontOnly }) {
    Object.assign(this, { view, isBox, isFrontOnly, corners: [start] });
  }

  extend(to) {
    const [from] = this.corners;
    if (this.isBox) this.corners = [from, { x: to.x, y: from.y }, to, { x: from.x, y: to.y }];
    else this.corners.push(to);
    this.#points = null;
  }

  get points() {
    return (this.#points ??= this.#taken());
  }

  #taken() {
    const { screen, allowed, width, height } = this.view;
    const mask = filled(this.corners, width, height);
    const inside = where(allowed, (i) => {
      const x = screen[3 * i], y = screen[3 * i + 1];
      return isInView(this.view, x, y) && mask[(y | 0) * width + (x | 0)];
    });
    return this.isFrontOnly ? inFront(this.view, inside, boundsOf(this.corners)) : inside;
  }
}

/**
 * A brush's stroke. With `isFrontOnly`, it does not reach what is behind the things under it.
 * With `keepsToKind`, it stays on the ground or off it, as it began.
 */
export class Stroke {
  #isTaken;
  #isGround = null;
  #last;

  constructor(view, start, { radius, isFrontOnly, keepsToKind }) {
    Object.assign(this, { view, radius, isFrontOnly, keepsToKind });
    this.#isTaken = new Uint8Array(view.allowed.length);
    this.#last = start;
    this.extend(start);
  }

  extend(to) {
    const { view, radius } = this;
    const { screen, onGround, focal } = view;
    const from = this.#last;
    const dx = to.x - from.x, dy = to.y - from.y;
    const length = Math.hypot(dx, dy);
    const shareAlong = (i) => {
      const share = ((screen[3 * i] - from.x) * dx + (screen[3 * i + 1] - from.y) * dy) / (length * length || 1);
      return Math.max(0, Math.min(1, share));
    };
    let under = where(view.allowed, (i) => {
      const x = screen[3 * i], y = screen[3 * i + 1], share = shareAlong(i);
      return (x - from.x - share * dx) ** 2 + (y - from.y - share * dy) ** 2 <= radius * radius && isInView(view, x, y);
    });
    if (this.keepsToKind && under.length) {
      this.#isGround ??= isMostlyGround(view, under);
      under = subset(under, (i) => Boolean(onGround[i]) === this.#isGround);
    }
    if (this.isFrontOnly) {
      // A fast move passes several things, so each stretch of it has its own front.
      const stretches = Math.ceil(length / radius);
      const stretchOf = (i) => Math.round(shareAlong(i) * stretches);
      const fronts = new Float32Array(stretches + 1).fill(Infinity);
      for (const i of under) if (!onGround[i]) fronts[stretchOf(i)] = Math.min(fronts[stretchOf(i)], screen[3 * i + 2]);
      const slack = 1 + Math.max((4 * radius) / focal, 0.03); // A surface may be seen at a slant.
      under = subset(under, (i) => onGround[i] || screen[3 * i + 2] <= slack * fronts[stretchOf(i)]);
    }
    for (const i of under) this.#isTaken[i] = 1;
    this.#last = to;
  }

  get points() {
    return where(this.#isTaken, () => true);
  }
}

/** Those of the points that pass. A typed array's own `filter` is several times slower. */
export function subset(points, passes) {
  const kept = new Uint32Array(points.length);
  let count = 0;
  for (let n = 0; n < points.length; n++) if (passes(points[n])) kept[count++] = points[n];
  return kept.subarray(0, count);
}

/** The points whose flag is set, and which pass. */
function where(flags, passes) {
  const kept = new Uint32Array(flags.length);
  let count = 0;
  for (let i = 0; i < flags.length; i++) if (flags[i] && passes(i)) kept[count++] = i;
  return kept.subarray(0, count);
}

const isInView = ({ width, height }, x, y) => x >= 0 && x < width && y >= 0 && y < height;

/** Points are sparse, so much ground shows through an object. */
const isMostlyGround = ({ onGround }, points) => 4 * subset(points, (i) => !onGround[i]).length <= points.length;

/** Either the ground, or an object without the ground and without what shows behind or before it. */
function inFront(view, inside, { x, y, width, height }) {
  const { screen, onGround, focal } = view;
  const isCentral = (i) => Math.abs(screen[3 * i] - x) <= width / 4 && Math.abs(screen[3 * i + 1] - y) <= height / 4;
  const central = subset(inside, isCentral);
  const voters = central.length ? central : inside;
  if (isMostlyGround(view, voters)) return subset(inside, (i) => onGround[i]);
  const raised = subset(voters, (i) => !onGround[i]);
  const length = Math.min(raised.length, MAX_SAMPLE);
  const depths = Float32Array.from({ length }, (_, n) => screen[3 * raised[Math.floor((n * raised.length) / length)] + 2]);
  const front = depths.sort()[length >> 2];
  const reach = (Math.hypot(width, height) * front) / focal;
  return subset(inside, (i) => !onGround[i] && Math.abs(screen[3 * i + 2] - front) <= reach);
}

/** The middle and the size of the rectangle round some corners. */
function boundsOf(corners) {
  const xs = corners.map(({ x }) => x), ys = corners.map(({ y }) => y);
  const left = Math.min(...xs), top = Math.min(...ys);
  const width = Math.max(...xs) - left, height = Math.max(...ys) - top;
  return { x: left + width / 2, y: top + height / 2, width, height };
}

/** 1 for each pixel that an outline winds round. So a lasso that overlaps itself has no hole. */
function filled(corners, width, height) {
  const mask = new Uint8Array(width * height);
  for (let row = 0; row < height; row++) {
    const y = row + 0.5;
    const crossings = [];
    corners.forEach((to, n) => {
      const from = corners.at(n - 1);
      if (from.y <= y === to.y <= y) return;
      const x = from.x + ((y - from.y) * (to.x - from.x)) / (to.y - from.y);
      crossings.push({ at: row * width + Math.max(0, Math.min(width, Math.round(x))), turn: Math.sign(to.y - from.y) });
    });
    crossings.sort((a, b) => a.at - b.at);
    let winding = 0;
    crossings.forEach(({ at, turn }, n) => {
      winding += turn;
      if (winding) mask.fill(1, at, crossings[n + 1].at);
    });
  }
  return mask;
}
