// One press does one thing. The second half of a double tap would land on an item that the rater has not yet seen.

const DOUBLE_TAP_MS = 600;
const DOUBLE_TAP_PIXELS = 32;
let lastPress = null;
let movingPress = null; // the press that last changed what is under the finger

function ignoreSecondTap() {
  movingPress = lastPress;
}

function isSecondTap(event) {
  if (event.detail > 1) return true;
  // Browsers stop counting clicks when the element changes, and some never count taps. A key's click has a detail of 0.
  if (!event.detail || !movingPress || event.timeStamp - movingPress.timeStamp > DOUBLE_TAP_MS) return false;
  return Math.hypot(event.clientX - movingPress.clientX, event.clientY - movingPress.clientY) < DOUBLE_TAP_PIXELS;
}

function guard(type, isIgnored) {
  const listener = (event) => {
    if (!isIgnored(event)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener(type, listener, { capture: true });
}

addEventListener("pointerdown", (event) => (lastPress = event), { capture: true });
guard("click", isSecondTap);
addEventListener("change", (event) => event.target.name === "choice" && (movingPress = null)); // the item has been seen
guard("keydown", (event) => event.repeat && ["Enter", " "].includes(event.key));

