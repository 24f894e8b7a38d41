// Finding and making elements, and knowing when they may move.

export const byId = (id) => document.getElementById(id);

export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

let press = Promise.resolve();

// A click is lost if its button moves while it is held down. Await this before changing the layout.
export const released = () => press;

addEventListener("pointerdown", ({ target, button }) => {
  if (button !== 0 || !target.closest("button, summary, a")) return;
  press = new Promise((resolve) => {
    // The timer lets the click go first.
    onpointerup = onpointercancel = onblur = () => setTimeout(resolve);
  });
});
