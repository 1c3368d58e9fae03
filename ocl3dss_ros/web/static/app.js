// What the parts of the page share: the server's state, the cloud, and a way to act.

import { act } from "./api.js";
import { transformed } from "./camera.js";
import { byId, say, sentence } from "./dom.js";

const TOAST = 2500, FAILURE = 8000; // ms
const UNANSWERED = "ocl3dss did not answer, so that may not have been done";

export const app = {
  state: null,
  cloud: null,
  scene: null,
  lost: "", // Why the server cannot be reached.
  renderers: [],
  onPoint: [], // Each is told the point under the cursor, or -1, whenever the view is drawn.
  choice: null,
  changes: Promise.resolve(),
  paints: [], // The clicks and marks whose labels have not come yet.
  pending: [], // Those of them that have no answer yet.
  unpressed: Promise.resolve(), // A new cloud waits for it, so that a click meets what was aimed at.

  /** Show the state again, in every part. */
  render() {
    if (this.state) for (const render of this.renderers) render(this.state);
  },

  /** Act, and show the answer or the refusal. It resolves to the answer, or to false if refused. */
  async runNow(name, values) {
    try {
      const answer = await act(name, values);
      if (typeof answer === "string") this.tell(answer);
      return answer ?? true;
    } catch (error) {
      this.tell(error instanceof TypeError ? UNANSWERED : error.message, true);
      return false;
    }
  },

  /** The same, in its turn. */
  run(name, values) {
    return this.inTurn(() => this.runNow(name, values));
  },

  /** Make a change after those that are under way. So an undo never overtakes its click. */
  inTurn(change) {
    return (this.changes = this.changes.then(change));
  },

  tell(text, isFailure = false) {
    this.told = text;
    say("toast", sentence(text));
    byId("toast").classList.toggle("failed", isFailure);
    clearTimeout(this.toastTimer);
    this.toastTimer = setTimeout(() => say("toast", ""), isFailure ? FAILURE : TOAST);
    this.render();
  },

  /** What is typed as a new class, in the list's spelling if it is there. */
  get typed() {
    const typed = byId("new-name").value.trim();
    return this.state.classes.find(({ name }) => name.toLowerCase() === typed.toLowerCase())?.name ?? typed;
  },

  /** The class that the page names and teaches. A choice made here counts before it is confirmed. */
  get chosen() {
    const { choice, state } = this;
    return this.typed || (choice && !(state.now > choice.at) ? choice.name : state.teach_class);
  },

  async choose(name) {
    byId("new-name").value = "";
    const choice = (this.choice = { name });
    this.render();
    const answer = await this.run("choose", { name });
    if (this.choice === choice) this.choice = answer;
    this.render();
    return answer;
  },

  get isStill() {
    const { kind, is_held, is_playing, is_there } = this.state.source;
    return kind === "live" ? is_held : !is_playing && is_there;
  },

  /** Where a click is in the cloud that is shown. Without poses, a live sensor may have moved. */
  markerOf(click) {
    const { cloud, state } = this;
    if (cloud?.markers[click.number]) return { place: cloud.markers[click.number] };
    if (!cloud || !click.place) return null;
    if (click.cloud === cloud.fingerprint) return { place: transformed(cloud.from_cloud, click.place) };
    const isLike = state.source.kind === "live" && !cloud.world && click.frame === cloud.frame;
    return isLike ? { place: transformed(cloud.from_cloud, click.place), isUnsure: true } : null;
  },
};
