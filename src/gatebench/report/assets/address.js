"use strict";
// What the reader has chosen lives in the address, so that links, reload and Back work.
const byId = (id) => document.getElementById(id);

function chosen() {
  const hash = location.hash.slice(1);
  return hash.includes("=") ? Object.fromEntries(new URLSearchParams(hash)) : { at: hash };
}

function addressWith(changes) {
  const state = Object.entries({ ...chosen(), at: "", ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(state)}`;
}

// Text from tools, guards and models only ever goes in as text nodes.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child));
  return node;
}

function link(changes, className, ...children) {
  return Object.assign(element("a", className, ...children), { href: addressWith(changes) });
}

// The reader's place is kept with its step in the history. The same address gives the same elements.
const every = (selector) => [...document.querySelectorAll(selector)];
const CONTROLS = "a, button, input, select, summary";

function rememberPlace(focused = document.activeElement) {
  const open = every("details").map((details) => details.open);
  history.replaceState({ top: scrollY, focus: every(CONTROLS).indexOf(focused), open }, "");
}

function returnToPlace() {
  const place = history.state;
  if (!place) return false;
  every("details").forEach((details, index) => { details.open = place.open[index]; });
  every(CONTROLS)[place.focus]?.focus({ preventScroll: true });
  scrollTo(0, place.top);
  return true;
}
