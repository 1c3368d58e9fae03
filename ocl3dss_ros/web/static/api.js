// The server. Every address is relative to the page's base, which holds the token.

const TYPES = { float32: Float32Array, uint32: Uint32Array, uint16: Uint16Array, uint8: Uint8Array };
const RETRY = 1000; // ms
const RESTARTED = 409;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** For how long nothing has come from the server. */
export const link = { silentTicks: 0 };

/** A refusal throws an Error with the server's words. */
async function request(path, options) {
  const response = await fetch(path, { headers: { "X-Run": document.body.dataset.run }, cache: "no-store", ...options });
  link.silentTicks = 0;
  if (response.status === RESTARTED) {
    location.reload(); // Nothing that the page has from the old process holds, not even its code.
    return new Promise(() => {});
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** Do an action, and return its answer. It is sent once, however long that takes. */
export async function act(name, values = {}) {
  return (await request(`do/${name}`, { method: "POST", body: JSON.stringify(values) })).json();
}

export const newestState = async () => (await request("state")).json();

/** The header and the arrays of what page.py packs. */
export async function unpack(response) {
  // On a slow link, a large cloud holds up all else. Each piece of it shows that the server lives.
  const reader = response.body.getReader();
  const pieces = [];
  for (let piece; (piece = (await reader.read()).value); link.silentTicks = 0) pieces.push(piece);
  const buffer = new ArrayBuffer(pieces.reduce((sum, piece) => sum + piece.length, 0));
  pieces.reduce((at, piece) => (new Uint8Array(buffer).set(piece, at), at + piece.length), 0);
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
  isAsking = false;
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
        this.isAsking = true;
        const response = await request(`${this.path}?${query}`, { signal }).finally(() => (this.isAsking = false));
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
