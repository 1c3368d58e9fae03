// Keeps the state up to date, and notices a server that is gone or frozen.

import { link, Watcher } from "./api.js";
import { app } from "./app.js";
import { byId } from "./dom.js";

const TICK = 250; // ms
const MAX_SILENT_TICKS = 16; // A living server answers every second.
const GONE = "ocl3dss does not answer. This page goes on when it is started again with the same model.";
const FROZEN = "ocl3dss does not answer: it is frozen, or the link to it is down.";

function lose(cause) {
  app.lost = cause;
  byId("hint-text").textContent = cause; // There may be no state to render yet.
  app.render();
}

/** `onFirst` is called when the first state is there. */
export function connect(onFirst) {
  const states = new Watcher("state", {
    read: (response) => response.json(),
    take(state) {
      const isFirst = !app.state;
      app.state = { ...state, receivedAt: performance.now() };
      app.lost = "";
      app.render();
      if (isFirst) onFirst();
    },
    fail: (error) => lose(error instanceof TypeError ? GONE : error.message),
  });
  states.start();

  // It counts ticks and not time, so that a page that is busy itself does not blame the server.
  setInterval(() => {
    link.silentTicks = states.isAsking ? link.silentTicks + 1 : 0;
    if (link.silentTicks >= MAX_SILENT_TICKS && !app.lost) lose(FROZEN);
    if (link.silentTicks < MAX_SILENT_TICKS && app.lost === FROZEN && app.state) lose("");
  }, TICK);
}
