// Making elements. Text only ever goes into text nodes, so no name can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const smallButton = (text, label, onclick, more = {}) =>
  element("button", { className: "small", title: label, ariaLabel: label, onclick, ...more }, text);

export function swatch(color) {
  const made = element("span", { className: "swatch" });
  made.style.background = `rgb(${color})`;
  return made;
}

/** Set an element's text, and hide it while it has none. */
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

/** Show a child for each item. One that has not changed stays, with any menu that is open in it. */
export function fill(parent, items, make) {
  const old = new Map([...parent.children].map((child) => [child.madeFrom, child]));
  const children = items.map((item) => {
    const madeFrom = JSON.stringify(item);
    return old.get(madeFrom) ?? Object.assign(make(item), { madeFrom });
  });
  const kept = new Set(children);
  for (const child of old.values()) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);

export const sentence = (text) =>
  // A topic or a setting keeps its spelling.
  text.replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/(?<=[^.?…])$/, ".");

/** Show a dialog, and resolve to whether it was confirmed. */
export function confirmed(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** Ask first. With a `value` to edit, it resolves to the new one. Cancelled, it resolves to null. */
export async function ask({ title, text = "", yes, value }) {
  const dialog = byId("ask");
  const [heading, paragraph, input, button, cancel] = dialog.querySelectorAll("h2, p, input, button");
  const isEdit = value !== undefined;
  [heading.textContent, paragraph.textContent, button.textContent] = [title, text, yes];
  Object.assign(input, { hidden: !isEdit, disabled: !isEdit, value: value ?? "" });
  button.className = isEdit ? "primary" : "danger";
  const answer = confirmed(dialog);
  if (isEdit) input.select();
  else cancel.focus();
  return (await answer) ? !isEdit || input.value : null;
}
