// The server. Every address is relative to the page's base, which holds the token.

const TYPES = { float32: Float32Array, uint32: Uint32Array, uint16: Uint16Array, uint8: Uint8Array };
const RETRY = 1000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Do an action, and return its answer. A refusal throws an Error with the server's words. */
export async function act(name, values = {}) {
  const response = await fetch(`do/${name}`, { method: "POST", body: JSON.stringify(values) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** The header and the arrays of what page.py packs. */
export async function unpack(response) {
  const buffer = await response.arrayBuffer();
  const aligned = (offset) => Math.ceil(offset / 4) * 4;
  const length = new DataView(buffer).getUint32(0, true);
  const content = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  let offset = aligned(4 + length);
  for (const [name, type, size] of content.arrays) {
    content[name] = new TYPES[type](buffer, offset, size);
    offset = aligned(offset + content[name].byteLength);
  }
  return content;
}

/** Asks again and again for what is newer, but only once `take` has finished with the last. */
export class Watcher {
  #abort = new AbortController();

  constructor(path, { read, take, query = () => ({}), fail = () => {} }) {
    Object.assign(this, { path, read, take, query, fail });
  }

  stop() {
    this.#abort.abort();
  }

  async start() {
    this.stop();
    const { signal } = (this.#abort = new AbortController());
    let after = {};
    while (!signal.aborted) {
      await new Promise(requestAnimationFrame); // The last one is drawn, and the tab is not hidden.
      try {
        const query = new URLSearchParams({ ...this.query(), ...after });
        const response = await fetch(`${this.path}?${query}`, { signal, cache: "no-store" });
        if (!response.ok) throw new Error(await response.text());
        if (response.status === 204) continue;
        const content = await this.read(response);
        after = { after: content.tag };
        await this.take(content);
      } catch (error) {
        if (signal.aborted) return;
        after = {};
        this.fail(error);
        await sleep(RETRY);
      }
    }
  }
}
