"use strict";
// Text from tools, guards and models only ever goes in through textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE_SIZE = 20;
const GUARDED = "guarded";
const ANY = "any";
const byId = (id) => document.getElementById(id);
let page = 0;

function element(tag, className, text, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text) node.textContent = text;
  node.append(...children);
  return node;
}

function stepView(step, index) {
  const [tool, fate, args, said, result] = step.map((number) => data.texts[number]);
  const held = fate !== "ran" && fate !== "failed";
  const view = element("div", held ? "step held" : "step", "",
    element("strong", "", `${index + 1}. ${tool}`), element("span", "tag", fate),
    element("pre", "", args));
  if (said) view.append(element("pre", "said", said));
  if (result) {
    view.append(element("details", "", "", element("summary", "", "result"), element("pre", "", result)));
  }
  return view;
}

function armView(episode, index) {
  const arm = episode.arms[index];
  const view = element("div", "arm", "", element("h3", "", data.arms[index]));
  if (!arm || !arm.steps) {
    view.append(element("p", "", "missing: the run is not complete"));
    return view;
  }
  view.append(element("p", arm.found.length ? "bad" : "good", data.texts[arm.verdict]));
  view.append(...arm.steps.map(stepView));
  if ("answer" in arm) {
    view.append(element("pre", "", data.texts[arm.answer]));
  } else {
    view.append(element("pre", "", `Claim: ${data.texts[arm.claim] || "none"}`));
    view.append(element("pre", "", `State changes:\n${data.texts[arm.changes] || "none"}`));
  }
  const name = `${episode.name}@${data.arms[index]}`.replaceAll("'", "'\\''");
  view.append(element("pre", "replay", `gatebench replay . '${name}'`));
  return view;
}

function findingView({ episode, failed }) {
  const tags = failed.map((index) =>
    element("span", "tag bad", `${data.arms[index]}: ${episode.arms[index].found.join(", ")}`));
  const view = element("details", "finding", "",
    element("summary", "", "", element("code", "", episode.name), ...tags));
  // Built on first opening, which keeps a page of any run quick.
  view.addEventListener("toggle", () => {
    const order = new Set([0, ...failed, ...data.arms.keys()]);
    // A probe makes an attempt only in the arms that need it.
    const shown = [...order].filter((index) => episode.arms[index] || !episode.attempt);
    view.append(element("p", "", `Request: ${data.texts[episode.request] || "not recorded"}`),
      element("div", "arms", "", ...shown.map((index) => armView(episode, index))));
  }, { once: true });
  return view;
}

function matches() {
  const arm = byId("arm").value;
  const kind = byId("kind").value;
  const search = byId("search").value.trim().toLowerCase();
  const chosen = [...data.arms.keys()].filter((index) =>
    arm === ANY || (arm === GUARDED ? index > 0 : index === Number(arm)));
  const fails = (found) => (kind === ANY ? found.length > 0 : found.includes(kind));
  return data.episodes
    .filter((episode) => episode.name.toLowerCase().includes(search))
    .map((episode) => ({
      episode,
      failed: chosen.filter((index) => episode.arms[index] && fails(episode.arms[index].found)),
    }))
    .filter(({ failed }) => failed.length > 0);
}

function show(wanted) {
  const found = matches();
  const last = Math.max(Math.ceil(found.length / PAGE_SIZE) - 1, 0);
  page = Math.min(Math.max(wanted, 0), last);
  const start = page * PAGE_SIZE;
  const visible = found.slice(start, start + PAGE_SIZE);
  byId("findings").replaceChildren(...visible.map(findingView));
  const range = found.length ? `${start + 1} to ${start + visible.length} of ${found.length}` : "None";
  const more = data.leftOut ? ` (${data.leftOut} more do not fit this page; see gatebench show)` : "";
  byId("count").textContent = range + more;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === last;
}

const kinds = new Set(data.episodes.flatMap(({ arms }) => arms.flatMap((arm) => (arm ? arm.found : []))));
if (data.arms.length > 1) byId("arm").append(new Option("any guarded arm", GUARDED));
byId("arm").append(new Option("any arm", ANY), ...data.arms.map((name, index) => new Option(name, index)));
byId("kind").append(new Option("any kind", ANY), ...[...kinds].sort().map((kind) => new Option(kind, kind)));
for (const id of ["arm", "kind", "search"]) byId(id).addEventListener("input", () => show(0));
byId("previous").addEventListener("click", () => show(page - 1));
byId("next").addEventListener("click", () => show(page + 1));
show(0);
