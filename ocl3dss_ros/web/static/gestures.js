// From the mouse and fingers to what they mean. A press that has moved is never a tap.

const SLOP = { mouse: 4, pen: 8, touch: 10 }; // The pixels that a tap may travel.
const DOUBLE = 400; // The ms within which a second tap on the same place is part of the first.
const REST = 700; // The ms after which a finger only rests on the screen.

const slop = (event) => SLOP[event.pointerType] ?? SLOP.mouse;
const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
let lastTap = { time: -Infinity };

/** Notes a tap anywhere on the page, and says whether it is the second of a double click. */
function isSecondTap(event) {
  const before = lastTap;
  lastTap = { x: event.clientX, y: event.clientY, time: event.timeStamp };
  return lastTap.time - before.time < DOUBLE && apart(lastTap, before) <= slop(event);
}

/** A double click is one click, where the first may have put something else under the cursor. */
export function ignoreSecondClicks() {
  let lastButton = null;
  const check = (event) => {
    const button = event.target.closest("button");
    if (!button || !event.detail) return; // Without `detail`, it came from a key.
    const isSecond = isSecondTap(event) || event.detail > 1;
    const mayRepeat = button === lastButton && !button.closest("li");
    if (!isSecond) lastButton = button;
    if (!isSecond || mayRepeat) return;
    event.preventDefault();
    event.stopPropagation();
    button.blur();
  };
  addEventListener("click", check, { capture: true });
  addEventListener("keydown", () => (lastTap = { time: -Infinity }), { capture: true });
}

/** `to` has hover, press, tap, turn, pan, zoom, isDrawing, and a shape's begin, extend, finish and cancel. */
export function listenForGestures(canvas, to) {
  const pointers = new Map();
  let press = null;
  const at = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };

  /** What the first, second or third button or finger does. A tool that draws moves the others up. */
  const kindOf = (rank) => [...(to.isDrawing() ? ["draw"] : []), "turn", "pan"][rank] ?? "pan";

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    document.activeElement.blur(); // So that the keys work again.
    pointers.set(event.pointerId, at(event));
    if (press) return becomeMove(kindOf(pointers.size - 1));
    const rank = event.ctrlKey || event.metaKey ? 2 : ({ 0: 0, 2: 1 }[event.button] ?? 2);
    const kind = !rank && event.shiftKey ? "draw" : kindOf(rank);
    press = { kind, start: at(event), time: event.timeStamp, hasMoved: rank > 0 };
    to.press(!rank);
    if (kind === "draw") to.begin(press.start, event.shiftKey);
  };

  function becomeMove(kind) {
    Object.assign(press, { kind, hasMoved: true });
    to.cancel();
    to.press(false);
  }

  canvas.onpointermove = (event) => {
    const [now, before] = [at(event), pointers.get(event.pointerId)];
    if (!before) return to.hover(now);
    if (!press.hasMoved && apart(now, press.start) <= slop(event)) return;
    press.hasMoved = true;
    pointers.set(event.pointerId, now);
    if (press.kind === "draw") return to.extend(now);
    to.hover(null);
    to.press(false);
    const other = pointers.size === 2 && [...pointers].find(([id]) => id !== event.pointerId)[1];
    if (other) to.zoom(Math.max(apart(before, other), 1) / Math.max(apart(now, other), 1));
    to[press.kind]((now.x - before.x) / pointers.size, (now.y - before.y) / pointers.size);
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId) || pointers.size) return;
    const { kind, start, time, hasMoved } = press;
    if (event.type === "pointerup" && !hasMoved) {
      const isFinger = event.pointerType === "touch";
      const hasRested = isFinger && event.timeStamp - time > REST;
      if (!isSecondTap(event) && !hasRested) to.tap(start, isFinger);
    } else if (event.type === "pointerup" && kind === "draw") to.finish();
    press = null;
    to.cancel();
    to.press(false);
  };

  canvas.onpointerleave = () => to.hover(null);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    if (press) becomeMove("turn");
    to.zoom(Math.exp(Math.max(-200, Math.min(200, event.deltaY)) * 0.0015), at(event));
  };

  const giveUp = (event) => {
    if (event.key !== "Escape" || !press) return;
    event.stopPropagation(); // The tool stays chosen.
    becomeMove("turn");
  };
  addEventListener("keydown", giveUp, { capture: true });
}
