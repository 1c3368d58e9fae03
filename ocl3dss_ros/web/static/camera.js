// A camera that orbits a target, with z up. Screen positions are in CSS pixels.

const FIELD = Math.tan((50 * Math.PI) / 360);
const FLIGHT = 450; // ms

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const along = (from, direction, length) => from.map((v, k) => v + length * direction[k]);
export const distance = (a, b) => Math.hypot(...along(a, b, -1));
/** A position under a 4 x 4 matrix, which is a list of rows. */
export const transformed = (rows, position) => rows.slice(0, 3).map((r) => dot(r, position) + r[3]);

export class Camera {
  target = [0, 0, 0];
  yaw = 0;
  pitch = 0.55; // Downwards.
  range = 30;
  #flight = 0;

  constructor(canvas, onMove) {
    Object.assign(this, { canvas, onMove });
  }

  /** Pixels for each metre, at a depth of one metre. */
  get focal() {
    return this.canvas.clientHeight / 2 / FIELD;
  }

  /** The rows that take a position to right, up and depth. */
  get view() {
    const [c, s] = [Math.cos(this.yaw), Math.sin(this.yaw)];
    const [level, down] = [Math.cos(this.pitch), Math.sin(this.pitch)];
    const axes = [[s, -c, 0], [c * down, s * down, level], [c * level, s * level, -down]];
    const eye = along(this.target, axes[2], -this.range);
    return axes.map((axis) => [...axis, -dot(axis, eye)]);
  }

  get near() {
    return this.range / 200;
  }

  /** x, y and depth for each point. x is NaN for one that is behind the camera. */
  project(xyz) {
    const [[a, b, c, d], [e, f, g, h], [i, j, k, l]] = this.view;
    const { focal, near, canvas } = this;
    const [middle, centre] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
    const out = new Float32Array(xyz.length);
    for (let n = 0; n < xyz.length; n += 3) {
      const x = xyz[n], y = xyz[n + 1], z = xyz[n + 2];
      const depth = i * x + j * y + k * z + l;
      out[n] = depth > near ? middle + (focal * (a * x + b * y + c * z + d)) / depth : NaN;
      out[n + 1] = centre - (focal * (e * x + f * y + g * z + h)) / depth;
      out[n + 2] = depth;
    }
    return out;
  }

  turn(dx, dy) {
    const pitch = Math.max(-0.6, Math.min(Math.PI / 2, this.pitch + dy * 0.005));
    this.#set({ yaw: this.yaw - dx * 0.005, pitch });
  }

  pan(dx, dy) {
    const [[right, up], scale] = [this.view, this.range / this.focal];
    this.#set({ target: along(along(this.target, right, -dx * scale), up, dy * scale) });
  }

  /** The position `towards` stays where it is on the screen. */
  zoom(factor, towards = this.target) {
    const range = Math.max(0.05, Math.min(1e6, this.range * factor));
    this.#set({ range, target: along(towards, along(this.target, towards, -1), range / this.range) });
  }

  /** Go to a `target`, `range`, `yaw` and `pitch`, of which any may be left out. */
  fly(goal, duration = FLIGHT) {
    const from = { target: this.target, range: this.range, yaw: this.yaw, pitch: this.pitch };
    const to = { ...from, ...goal };
    const turn = Math.atan2(Math.sin(to.yaw - from.yaw), Math.cos(to.yaw - from.yaw));
    const start = performance.now();
    const isAtOnce = !duration || matchMedia("(prefers-reduced-motion)").matches;
    const step = () => {
      const time = isAtOnce ? 1 : Math.min((performance.now() - start) / duration, 1);
      const share = time * time * (3 - 2 * time);
      this.#set({
        target: along(from.target, along(to.target, from.target, -1), share),
        range: from.range * (to.range / from.range) ** share,
        yaw: from.yaw + turn * share,
        pitch: from.pitch + (to.pitch - from.pitch) * share,
      });
      if (time < 1) this.#flight = requestAnimationFrame(step);
    };
    step();
  }

  #set(values) {
    cancelAnimationFrame(this.#flight);
    Object.assign(this, values);
    this.onMove();
  }
}
