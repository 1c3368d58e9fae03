// From the mouse and fingers to what they mean. A press that has moved never teaches.

const SLOP = { mouse: 4, pen: 8, touch: 10 }; // The pixels that a tap may travel.
const DOUBLE = 400; // The ms within which a second tap on the same place is part of the first.
const REST = 700; // The ms after which a finger only rests on the screen.

const slop = (event) => SLOP[event.pointerType] ?? SLOP.mouse;

/** `to` has hover, tap, turn, pan, zoom, box, press, and isBoxing. */
export function listenForGestures(canvas, to) {
  const pointers = new Map();
  let press = null;
  let lastTap = { time: -Infinity };
  const at = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
  const rectangle = (a, b) => ({
    left: Math.min(a.x, b.x),
    top: Math.min(a.y, b.y),
    width: Math.abs(a.x - b.x),
    height: Math.abs(a.y - b.y),
  });

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    document.activeElement.blur(); // So that the keys work again.
    pointers.set(event.pointerId, at(event));
    if (press) return becomeMove("pan");
    const pans = event.button !== 0 || event.ctrlKey || event.metaKey;
    const kind = pans ? "pan" : event.shiftKey || to.isBoxing() ? "box" : "turn";
    press = { kind, start: at(event), time: event.timeStamp, hasMoved: pans };
    to.press(!pans);
  };

  function becomeMove(kind) {
    Object.assign(press, { kind, hasMoved: true });
    to.box(null);
    to.press(false);
  }

  canvas.onpointermove = (event) => {
    const [now, before] = [at(event), pointers.get(event.pointerId)];
    if (!before) return to.hover(now);
    if (!press.hasMoved && apart(now, press.start) <= slop(event)) return;
    press.hasMoved = true;
    pointers.set(event.pointerId, now);
    to.hover(null);
    if (press.kind === "box") return to.box(rectangle(press.start, now));
    to.press(false);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) to.zoom(Math.max(apart(before, other), 1) / Math.max(apart(now, other), 1));
    to[press.kind]((now.x - before.x) / pointers.size, (now.y - before.y) / pointers.size);
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId) || pointers.size) return;
    const { kind, start, time, hasMoved } = press;
    if (event.type === "pointerup" && !hasMoved) {
      const isRepeat = event.timeStamp - lastTap.time < DOUBLE && apart(start, lastTap) <= slop(event);
      lastTap = { ...start, time: event.timeStamp };
      const isFinger = event.pointerType === "touch";
      const hasRested = isFinger && event.timeStamp - time > REST;
      if (!isRepeat && !hasRested) to.tap(start, isFinger);
    } else if (event.type === "pointerup" && kind === "box") {
      to.box(rectangle(start, at(event)), true);
    }
    press = null;
    to.box(null);
    to.press(false);
  };

  canvas.onpointerleave = () => to.hover(null);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    if (press) becomeMove("turn");
    to.zoom(Math.exp(Math.max(-200, Math.min(200, event.deltaY)) * 0.0015), at(event));
  };
  addEventListener("keydown", (event) => event.key === "Escape" && press && becomeMove("turn"));
}
