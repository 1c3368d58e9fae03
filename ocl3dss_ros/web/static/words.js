// Teaching without clicks: the drive, and the camera with its words.

import { app } from "./app.js";
import { ask, byId, element, say, sentence } from "./dom.js";

const [input, dialog] = ["words", "picture-dialog"].map(byId);
const alt = "The camera's image, with its labels and the lidar's points";
const [picture, large] = ["picture", "picture-large"].map((id) => element("img", { id, alt }));
let [shownWords, shownPicture, isLoading] = ["", 0, false];

byId("picture-open").onclick = () => {
  dialog.firstElementChild.prepend(Object.assign(large, { src: picture.src }));
  dialog.showModal();
};

byId("words-form").onsubmit = async (event) => {
  event.preventDefault();
  if (await app.run("set_words", { words: input.value })) input.blur();
};

byId("forget-camera").onclick = async () => {
  const words = app.state.source.kind === "live" ? " It goes on teaching while it has words." : " The words go too.";
  const text = `Your clicks and labels stay.${shownWords ? words : ""}`;
  if (await ask({ title: "Take back all that the camera taught?", text, yes: "Take back" })) app.run("forget_camera");
};

byId("forget-drive").onclick = async () => {
  const text = "Your clicks and labels stay. It goes on teaching from here.";
  if (await ask({ title: "Take back all that the drive taught?", text, yes: "Take back" })) app.run("forget_drive");
};

app.renderers.push(({ source }) => {
  byId("drive-section").hidden = !source.driven_class;
  say("drive-message", source.driven_class ? `The ground that the robot drives over teaches ${source.driven_class}.` : "");
});

// One at a time, or on a slow link each would cancel the one before.
picture.onload = picture.onerror = () => {
  isLoading = false;
  if (!picture.isConnected) byId("picture-open").append(picture);
  if (dialog.open) large.src = picture.src;
  app.render();
};

app.renderers.push(({ camera, words, is_taught_by_camera }) => {
  byId("camera-section").hidden = !camera.is_there && !words && !is_taught_by_camera;
  byId("words-form").hidden = !camera.is_there && !words;
  byId("forget-camera").hidden = !is_taught_by_camera;
  if (words !== shownWords) input.value = shownWords = words;
  const idle = camera.is_there ? "" : words && "No camera is running.";
  say("camera-message", sentence(camera.fault || camera.progress || idle));
  byId("camera-message").classList.toggle("failed", Boolean(camera.fault));
  byId("picture-open").hidden = !picture.isConnected;
  if (camera.picture !== shownPicture && !isLoading) {
    [shownPicture, isLoading] = [camera.picture, true];
    picture.src = `picture?${camera.picture}`;
  }
});
