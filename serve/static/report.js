// The report, in a frame that can reach neither this page nor its token.

import { byId, released } from "./dom.js";

const frame = byId("report");
const save = byId("save");
let isNew = false;

// Runs inside the frame, which has no other way to tell its height.
function tellHeight() {
  const main = document.querySelector("main");
  new ResizeObserver(() => parent.postMessage(main.offsetHeight, "*")).observe(main);
}

export function showReport(html, name) {
  const href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  Object.assign(save, { href, download: `${name}.html`, hidden: false });
  Object.assign(frame, { srcdoc: `<script>onload = ${tellHeight}</script>${html}`, hidden: false });
  isNew = true;
}

// A report is shown only beside the files and the facts that it was made from.
export function dropReport() {
  frame.hidden = save.hidden = true;
  URL.revokeObjectURL(save.href);
}

addEventListener("message", async ({ source, data: height }) => {
  if (source !== frame.contentWindow || !height) return;
  await released();
  frame.style.height = `${height + 1}px`;
  const { top } = frame.getBoundingClientRect();
  const isTyping = document.activeElement.matches("input");
  if (isNew && !isTyping && top > 0.7 * innerHeight) scrollBy(0, top - 0.3 * innerHeight);
  isNew = false;
});
