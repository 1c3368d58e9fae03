// The 3D view: the cloud, the map and the markers, and which points a gesture means.

import { Camera, distance, transformed } from "./camera.js";
import { colorsOf, packed, percentiles } from "./colors.js";
import { byId } from "./dom.js";
import { drawOverlay } from "./overlay.js";
import { nearest, pick, pickBox } from "./picking.js";
import { Renderer } from "./renderer.js";

const POINT = 0.3, MAP_POINT = 0.6; // Their widths, in units.
const MAP_REACH = 1.5; // In voxels: how far the cloud's nearest point may be from one of the map.
const LIT = packed([255, 255, 160]);
const CLOSE = 70; // The range to which a flight goes, in units.
const ACROSS = 150; // A scene is at least so many units wide.

/** It computes a value again only when one of the inputs is another. */
function cached(compute) {
  let last = null, value;
  return (...inputs) => {
    if (!last?.every((each, n) => each === inputs[n])) [last, value] = [inputs, compute(...inputs)];
    return value;
  };
}

export class Scene {
  cloud = null;
  map = null;
  classes = [];
  mode = "class";
  voxelSize = 0.2;
  unit = 0.2; // A voxel, or less in a small scene.
  showsObjects = true;
  markers = [];
  suggested = null;
  cursor = null;
  box = null;
  #moves = 0;
  #isDue = false;

  constructor(onDrawn) {
    this.onDrawn = onDrawn;
    this.camera = new Camera(byId("cloud"), () => (this.#moves++, this.draw()));
    this.renderer = new Renderer(byId("cloud"), () => this.camera.onMove());
    new ResizeObserver(() => this.camera.onMove()).observe(byId("stage"));
  }

  /** Change any of the fields above. */
  set(values) {
    Object.assign(this, values);
    this.draw();
  }

  draw() {
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  placeOf(point) {
    return [...this.cloud.xyz.subarray(3 * point, 3 * point + 3)];
  }

  /** The cloud's point at a pixel, or -1. A point of the map stands for one that is beside it. */
  pointAt({ x, y }, reach = 12) {
    if (!this.cloud) return -1;
    const { camera, cloud, voxelSize, unit } = this;
    const screen = this.#screen(cloud.xyz, this.#moves);
    const point = pick(screen, POINT * unit * camera.focal, x, y, reach);
    const map = this.#placedMap();
    if (!map) return point;
    const behind = this.#mapScreen(map.xyz, this.#moves);
    const voxel = pick(behind, MAP_POINT * unit * camera.focal, x, y, 1);
    if (voxel < 0 || (point >= 0 && screen[3 * point + 2] < behind[3 * voxel + 2])) return point;
    const [beside, gap] = nearest(cloud.xyz, map.xyz.subarray(3 * voxel));
    return gap <= MAP_REACH * voxelSize ? beside : -1;
  }

  pointsIn(box) {
    return this.cloud ? this.#boxed(this.#screen(this.cloud.xyz, this.#moves), box) : [];
  }

  /** From behind the sensor, at a range that shows most of the points. */
  showAll(duration) {
    if (!this.cloud) return;
    const at = (share) => [0, 1, 2].map((axis) => percentiles(this.cloud.xyz, axis, share)[0]);
    const span = (share) => distance(at(share), at(1 - share));
    const width = Math.max(span(0.1), 0.55 * span(0.02), this.voxelSize);
    const { clientWidth, clientHeight } = byId("cloud");
    const range = width * Math.max(1, clientHeight / clientWidth);
    this.unit = Math.min(this.voxelSize, width / ACROSS);
    this.camera.fly({ target: at(0.5).with(2, at(0.3)[2]), range, yaw: 0, pitch: 0.55 }, duration);
  }

  /** From the sensor's side, from which nothing hides it. */
  flyTo(target) {
    const yaw = Math.atan2(target[1], target[0]);
    this.camera.fly({ target, range: CLOSE * this.unit, yaw, pitch: 0.5 });
  }

  #screen = cached((xyz) => this.camera.project(xyz));
  #mapScreen = cached((xyz) => this.camera.project(xyz));
  #boxed = cached((screen, box) => pickBox(screen, this.cloud.on_ground, this.camera.focal, box));
  #colors = cached(colorsOf);
  #mapColors = cached(colorsOf);

  #lit = cached((colors, points) => {
    const lit = colors.slice();
    for (const point of points) lit[point] = LIT;
    return lit;
  });

  #movedMap = cached((map, fromWorld) => {
    const shift = transformed(fromWorld, map.centre);
    const xyz = new Float32Array(map.xyz.length);
    for (let k = 0; k < 3; k++) {
      const [a, b, c] = fromWorld[k];
      for (let n = 0; n < xyz.length; n += 3) {
        xyz[n + k] = a * map.xyz[n] + b * map.xyz[n + 1] + c * map.xyz[n + 2] + shift[k];
      }
    }
    return { xyz };
  });

  #placedMap() {
    const { map, cloud } = this;
    return map?.xyz && map.world === cloud?.world ? this.#movedMap(map, cloud.from_world) : null;
  }

  #render = cached((_moves, xyz, colors, mapXyz, mapColors) => {
    const layers = [
      { name: "cloud", xyz, colors, size: POINT * this.unit },
      { name: "map", xyz: mapXyz, colors: mapColors, size: MAP_POINT * this.unit },
    ];
    this.renderer.draw(this.camera, layers.filter((layer) => layer.xyz));
  });

  #draw() {
    this.#isDue = false;
    for (const canvas of [byId("cloud"), byId("overlay")]) {
      const size = [canvas.clientWidth, canvas.clientHeight].map((v) => Math.round(v * devicePixelRatio));
      if (canvas.width === size[0] && canvas.height === size[1]) continue;
      [canvas.width, canvas.height] = size;
      this.#moves++;
    }
    const { cloud, box, mode, classes } = this;
    const map = this.#placedMap();
    let colors = cloud && this.#colors(cloud, mode, classes);
    if (cloud && box) colors = this.#lit(colors, this.pointsIn(box));
    const mapColors = map && this.#mapColors(this.map, mode, classes, true);
    this.#render(this.#moves, cloud?.xyz, colors, map?.xyz, mapColors);
    const point = this.cursor ? this.pointAt(this.cursor) : -1;
    const objects = (this.showsObjects && cloud?.objects) || [];
    const pointed = { pointed: point >= 0 && this.placeOf(point), pointedId: cloud?.instance?.[point] };
    drawOverlay(byId("overlay"), this.camera, { ...this, objects, ...pointed });
    this.onDrawn(point);
  }
}
