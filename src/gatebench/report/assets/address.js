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
