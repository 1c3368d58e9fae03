// The 3D view: the cloud, the map and the markers, and which points a gesture means.

import { Camera, distance, transformed } from "./camera.js";
import { colorsOf, percentiles, SET_BY } from "./colors.js";
import { byId } from "./dom.js";
import { drawOverlay, litImage } from "./overlay.js";
import { nearest, pick } from "./picking.js";
import { Renderer } from "./renderer.js";
import { subset } from "./selection.js";

const POINT = 0.3, MAP_POINT = 0.6; // Their widths, in units.
const MAP_REACH = 1.5; // In voxels: how far the cloud's nearest point may be from one of the map.
const UNSEEN = { id: 65533, color: [255, 255, 255] }; // For a class that has no id and colour yet.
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
  paints = []; // Each gives its `points` of a `drawing` the class `name`, ahead of the server.
  onlyGround = undefined; // The filter: 1 or 0,
  onlyLabel = undefined; // and a class's id, or null for no class.
  brush = 0; // Its radius, in pixels.
  shape = null; // The one that is being drawn.
  object = null; // The points of the one under the cursor.
  #moves = 0;
  #isDue = false;

  /** `onPoint` is told the point under the cursor, or -1. */
  constructor(onPoint) {
    this.onPoint = onPoint;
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

  /** The cloud with the labels that it is shown in. */
  get painted() {
    return this.cloud && this.#painted(this.cloud, this.paints, this.classes);
  }

  /** What selection.js chooses from. `passes` narrows the filter, given the cloud and a point. */
  view(passes) {
    const { painted: cloud, camera } = this;
    const filtered = this.#allowed(cloud, this.onlyGround, this.onlyLabel, this.classes);
    return {
      screen: this.#screen(cloud.xyz, this.#moves),
      onGround: cloud.on_ground,
      allowed: passes ? filtered.map((is, point) => is && passes(cloud, point)) : filtered,
      focal: camera.focal,
      width: camera.canvas.clientWidth,
      height: camera.canvas.clientHeight,
    };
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
  #colors = cached((cloud, mode, classes) => colorsOf(cloud, mode, [...classes, UNSEEN]));
  #mapColors = cached((map, mode, classes, xyz, scale) => colorsOf({ ...map, xyz }, mode, classes, { xyz: scale }));
  #allowedObject = cached((points, allowed) => subset(points, (point) => allowed[point]));
  #lit = cached((points) => litImage(points, this.view(), POINT * this.unit * this.camera.focal));

  #painted = cached((cloud, paints, classes) => {
    const own = paints.filter((paint) => paint.drawing === cloud.drawing);
    if (!own.length) return cloud;
    const label = cloud.label.slice(), set_by = cloud.set_by.slice();
    for (const { name, points } of own) {
      const id = classes.find((each) => each.name === name)?.id ?? UNSEEN.id;
      for (const point of points) {
        set_by[point] = name ? SET_BY.person : SET_BY.model; // The eraser has no class.
        if (name) label[point] = id;
      }
    }
    return { ...cloud, label, set_by };
  });

  /** 1 for each point that the filter lets through. A checked scan, also in a stack, takes no mark. */
  #allowed = cached(({ label, on_ground, set_by }, onlyGround, onlyLabel, classes) => {
    const passes = new Uint8Array(1 << 16).fill(typeof onlyLabel !== "number");
    for (const { id } of [...classes, UNSEEN]) if (id !== null) passes[id] = onlyLabel === undefined || id === onlyLabel;
    const allowed = new Uint8Array(label.length);
    for (let i = 0; i < label.length; i++) {
      allowed[i] = passes[label[i]] && on_ground[i] === (onlyGround ?? on_ground[i]) && set_by[i] !== SET_BY.checked;
    }
    return allowed;
  });

  /** What the filter leaves out has a quarter of its light. */
  #dimmed = cached((colors, allowed) => colors.map((color, i) => (allowed[i] ? color : ((color >> 2) & 0x3f3f3f) + 0x14100c)));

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
    const { painted: cloud, mode, classes, onlyGround, onlyLabel, shape } = this;
    const map = this.#placedMap();
    const allowed = () => this.#allowed(cloud, onlyGround, onlyLabel, classes);
    let colors = cloud && this.#colors(cloud, mode, classes);
    if (cloud && (onlyGround !== undefined || onlyLabel !== undefined)) colors = this.#dimmed(colors, allowed());
    // Only heights change with the cloud, so the other colours of the map are kept.
    const places = map && (mode === "height" ? [map.xyz, cloud.xyz] : [this.map.xyz, null]);
    const mapColors = map && this.#mapColors(this.map, mode, classes, ...places);
    this.#render(this.#moves, cloud?.xyz, colors, map?.xyz, mapColors);
    const point = this.cursor && !shape ? this.pointAt(this.cursor) : -1;
    this.onPoint(point);
    const taken = cloud && (shape?.points ?? (this.object && this.#allowedObject(this.object, allowed())));
    const lit = taken && this.#lit(taken, this.#moves);
    const objects = (this.showsObjects && cloud?.objects) || [];
    const pointed = { pointed: point >= 0 && this.placeOf(point), pointedId: cloud?.instance?.[point] };
    drawOverlay(byId("overlay"), this.camera, { ...this, objects, lit, ...pointed });
  }
}
