// The fields of the facts. Each is in one of three groups: needed, asked for, or under "More facts".

import { byId } from "./dom.js";

const FIELDS = new Map([...document.querySelectorAll("[data-fact]")].map((field) => [field.dataset.fact, field]));
// The service puts the name of a field in backticks.
const NAMED = /`(\w+)`/g;

export const isFact = (name) => FIELDS.has(name);
export const inputOf = (fact) => FIELDS.get(fact).querySelector("input");
export const labelOf = (fact) => FIELDS.get(fact).querySelector("b").textContent;
export const factsIn = (text) => [...text.matchAll(NAMED)].map(([, name]) => name).filter(isFact);
export const worded = (text) => text.replace(NAMED, (_, name) => (isFact(name) ? `“${labelOf(name)}”` : name));

// The facts of one file must not leak into the next.
export function reset() {
  for (const fact of FIELDS.keys()) inputOf(fact).value = "";
  byId("others").append(...FIELDS.values());
}

export function suggest(facts) {
  const focused = document.activeElement;
  const unseen = facts.filter(isFact).filter((fact) => byId("others").contains(FIELDS.get(fact)));
  byId("asked").append(...unseen.map((fact) => FIELDS.get(fact)));
  // A field that moves loses the focus, and with it what is typed next.
  if (focused !== document.activeElement) focused.focus();
}

// `asker` is "file" or "model".
export function demand(fact, asker) {
  FIELDS.get(fact).dataset.asker = asker;
  byId("needed").append(FIELDS.get(fact));
}

export function dropDemandsOfModel() {
  byId("asked").append(...byId("needed").querySelectorAll("[data-asker=model]"));
}

export function markWrong(fact) {
  suggest([fact]);
  FIELDS.get(fact).parentElement.prepend(FIELDS.get(fact));
  inputOf(fact).setAttribute("aria-invalid", "true");
}

export function unmark() {
  for (const fact of FIELDS.keys()) inputOf(fact).removeAttribute("aria-invalid");
}

export function offerChoices(fact, choices) {
  inputOf(fact).list.replaceChildren(...[...new Set(choices)].map((choice) => new Option("", choice)));
}
