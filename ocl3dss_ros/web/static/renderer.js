// Points in WebGL.

const SMALLEST = 2, LARGEST = 9; // CSS pixels

const VERTEX = `
  attribute vec3 position;
  attribute vec4 color;
  uniform vec4 rows[3];
  uniform vec3 lens;   // The scale in x and y, and the near plane.
  uniform vec3 sizes;  // At a depth of 1, the smallest and the largest.
  varying vec3 shade;
  void main() {
    vec4 p = vec4(position, 1.0);
    float depth = dot(rows[2], p);
    gl_Position = vec4(lens.x * dot(rows[0], p), lens.y * dot(rows[1], p), depth - 2.0 * lens.z, depth);
    gl_PointSize = clamp(sizes.x / depth, sizes.y, sizes.z);
    shade = color.rgb;
  }`;
const FRAGMENT = `
  precision mediump float;
  varying vec3 shade;
  void main() { gl_FragColor = vec4(shade, 1.0); }`;

/** The width of a point's square, as the shader has it. `size` is its width at a depth of 1. */
export const widthAt = (size, depth) => Math.max(SMALLEST, Math.min(LARGEST, size / depth));

export class Renderer {
  #buffers;

  /** `onRestore` is called when a context that the browser took away is back. */
  constructor(canvas, onRestore) {
    this.gl = canvas.getContext("webgl", { antialias: false });
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => (this.#begin(), onRestore()));
    if (this.gl) this.#begin();
  }

  /** Each layer has a `name`, `xyz`, `colors`, and the `size` of its points in metres. */
  draw(camera, layers) {
    const { gl, program } = this;
    if (!gl) return;
    const { width, height, clientWidth, clientHeight } = gl.canvas;
    const [uniform, { focal, near }] = [(name) => gl.getUniformLocation(program, name), camera];
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniform4fv(uniform("rows"), camera.view.flat());
    gl.uniform3f(uniform("lens"), (2 * focal) / clientWidth, (2 * focal) / clientHeight, near);
    for (const { name, xyz, colors, size } of layers) {
      const sizes = [size * focal, SMALLEST, LARGEST].map((value) => (value * width) / clientWidth);
      gl.uniform3fv(uniform("sizes"), sizes);
      this.#bind(name, "position", xyz, 3, gl.FLOAT);
      this.#bind(name, "color", colors, 4, gl.UNSIGNED_BYTE);
      gl.drawArrays(gl.POINTS, 0, xyz.length / 3);
    }
  }

  #begin() {
    const { gl } = this;
    const program = (this.program = gl.createProgram());
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.enable(gl.DEPTH_TEST);
    this.#buffers = {};
  }

  #bind(layer, attribute, values, width, type) {
    const { gl } = this;
    const kept = (this.#buffers[layer + attribute] ??= { buffer: gl.createBuffer() });
    gl.bindBuffer(gl.ARRAY_BUFFER, kept.buffer);
    if (kept.values !== values) gl.bufferData(gl.ARRAY_BUFFER, (kept.values = values), gl.DYNAMIC_DRAW);
    const place = gl.getAttribLocation(this.program, attribute);
    gl.enableVertexAttribArray(place);
    gl.vertexAttribPointer(place, width, type, true, 0, 0);
  }
}
