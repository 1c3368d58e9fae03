// Taking the work away: the saved model, and the labelled recording.

import { act } from "./api.js";
import { app } from "./app.js";
import { ask, byId, element, fill, say, sentence } from "./dom.js";

const FORMATS = {
  bag: "A ROS 2 bag, with the topic /segmented",
  kitti: "SemanticKITTI sequences, with scans, labels and poses",
  label: "SemanticKITTI predictions (.label)",
  ply: "PLY files",
  pcd: "PCD files",
  las: "LAS files",
  laz: "LAZ files",
  npy: "NumPy files",
};

byId("save").onclick = () => app.run("save");
byId("export-stop").onclick = () => app.runNow("stop_export");

byId("reset").onclick = async () => {
  const words = app.state.words ? " The camera keeps its words, and teaches them again." : "";
  const text = `It forgets every class and click. Undo brings them back, and the model as it is now is kept as a revision.${words}`;
  if (await ask({ title: "Reset the model?", text, yes: "Reset" })) app.run("reset");
};

const [dialog, format, output, map] = ["dialog", "format", "output", "map"].map((name) => byId(`export-${name}`));
let isTyped = false; // A typed path stays until something is written there.

output.oninput = () => (isTyped = true);

byId("export-open").onclick = () => {
  const job = app.state.source.export;
  if (!isTyped) output.value = job.output;
  say("export-refusal", "");
  dialog.showModal();
};

dialog.onsubmit = (event) => {
  if (event.submitter.value !== "yes") return;
  event.preventDefault();
  event.submitter.disabled = true;
  app.inTurn(async () => {
    try {
      await act("start_export", { kind: format.value, output: output.value, with_map: map.checked });
      dialog.close();
    } catch (error) {
      say("export-refusal", sentence(error.message));
    }
    event.submitter.disabled = false;
  });
};

let shownEnding = "";

app.renderers.push((state) => {
  showSaved();
  byId("saved").title = `${state.checkpoint}, model ${state.content_id}`;
  byId("download").download = state.checkpoint.split("/").pop();
  const { export: job, length, has_existing_labels } = state.source;
  byId("export").hidden = !job;
  if (!job) return;
  const isRunning = job.phase === "running";
  fill(format, job.formats, (value) => element("option", { value }, FORMATS[value] ?? value));
  byId("export-open").hidden = isRunning;
  byId("export-open").disabled = !has_existing_labels && !state.classes.some((each) => each.is_learned);
  byId("export-running").hidden = !isRunning;
  Object.assign(byId("export-progress"), { max: length, value: Math.max((job.done ?? 0) - 1, 0) });
  const ending = [job.message ?? "", ...(job.warnings ?? [])].map(sentence).join(" ");
  if (ending !== shownEnding && ["done", "stopped"].includes(job.phase)) isTyped = false;
  shownEnding = ending;
  say("export-message", isRunning ? `Labelling cloud ${job.done} of ${length}…` : ending);
  byId("export-message").classList.toggle("failed", job.phase === "failed");
});

function showSaved() {
  if (!app.state) return;
  // By the server's clock, since a robot's may differ from the browser's.
  const { saved_at, is_unsaved, save_error, now, receivedAt } = app.state;
  const age = now - saved_at + (performance.now() - receivedAt) / 1000;
  const [unit, seconds] = Object.entries({ day: 86400, hour: 3600, minute: 60, second: 1 })
    .find(([, length]) => age >= length) ?? [];
  const ago = unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(age / seconds), unit) : "just now";
  const last = saved_at ? `Saved ${ago}` : "Not saved yet";
  const next = is_unsaved ? ", saving soon." : ".";
  say("saved", save_error ? `${sentence(save_error)} Download it to be safe.` : last + next);
  byId("saved").classList.toggle("failed", Boolean(save_error));
}

setInterval(showSaved, 1000);
