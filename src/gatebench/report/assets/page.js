// The list of episodes, its filters, and moving about the page.
const PAGE_SIZE = 20;
const EVERY = "*";
const FAILURE = "failure";
const DIFFERENT = "different";
// A logged call's id stands for its trace.
const CALL_ID = /^(.*)\/(\d+)-[0-9a-f]{6}$/;
const darkByDefault = matchMedia("(prefers-color-scheme: dark)");

const named = new Map(data.episodes.map((episode) => [episode.name, episode]));
const rowId = (episode) => `row-${data.episodes.indexOf(episode)}`;

// An id is CASE, CASE#TRIAL or CASE~ATTEMPT, and may end in @ARM. An arm's name may hold an @ too.
function findEpisode(id) {
  const ends = [...data.arms.keys()].filter((each) => id.endsWith(`@${data.arms[each].name}`));
  const [arm] = ends.sort((one, other) => data.arms[other].name.length - data.arms[one].name.length);
  const name = arm === undefined ? id : id.slice(0, -data.arms[arm].name.length - 1);
  const bare = name.replace(/#0$/, "");
  const whole = named.get(name) ?? named.get(`${name}#0`);
  const [, parent, attempt] = (!whole && (bare.match(/^(.*)(~[^~#]+)$/) ?? name.match(/^(.*)(#\d+)$/))) || [];
  const probed = !named.has(bare) || attempt === "#0" ? named.get(parent) : null;
  const [, trace, call] = (!whole && name.match(CALL_ID)) || [];
  const episode = whole ?? (probed?.attempts && probed) ?? named.get(bare) ?? named.get(trace);
  if (!episode) return null;
  const failed = data.inQuestion.find((each) => storyOf(episode, each)?.tone === "bad");
  return { episode, call, attempt: episode === probed && attempt, arm: arm ?? failed ?? data.inQuestion[0] };
}

function armsIn(state) {
  if (state.arm === EVERY) return [...data.arms.keys()];
  const arm = data.arms.findIndex(({ name }) => name === state.arm);
  return arm < 0 ? data.inQuestion : [arm];
}

// A group is about its episodes, whatever became of them.
const kindIn = (state) => state.kind || (state.by || !data.failuresFirst ? EVERY : FAILURE);

function guardsDiffer(episode) {
  const outcome = (story) => story && [story.tone, story.kinds, story.groups.counted, story.tries?.filter((each) => data.tries[each][3] === "bad")];
  return new Set(data.inQuestion.map((arm) => JSON.stringify(outcome(storyOf(episode, arm))))).size > 1;
}

function matches(state) {
  const kind = kindIn(state);
  const fits = data.stories.map((story) =>
    (kind === EVERY || kind === DIFFERENT || (kind === FAILURE ? story.tone === "bad" : story.kinds.includes(kind)))
    && (!state.by || (Object.hasOwn(story.groups, state.by) && story.groups[state.by].some((name) => text(name) === state.group))));
  const query = (state.q ?? "").trim();
  const exact = query && findEpisode(query);
  if (exact && query.endsWith(`@${data.arms[exact.arm].name}`)) return [{ episode: exact.episode, arms: [exact.arm], hit: exact }];
  const search = query && searcher(query);
  const arms = armsIn(state);
  return data.episodes.flatMap((episode) => {
    // A whole id names one case, whatever became of it.
    if (episode === exact?.episode && arms.every((arm) => storyOf(episode, arm))) return [{ episode, arms, hit: exact }];
    if (kind === DIFFERENT && !guardsDiffer(episode)) return [];
    const hits = arms.filter((arm) => fits[episode.stories[arm]])
      .map((arm) => [arm, search ? search(episode, arm) : {}]).filter(([, hit]) => hit);
    return hits.length ? [{ episode, arms: hits.map(([arm]) => arm), hit: hits[0][1] }] : [];
  });
}

// A search leads to the attempt in which it found the text.
const addressOf = ({ episode, arms, hit }) => ({ episode: nameOf({ name: episode.name + (hit?.attempt || "") }, arms[0]) });

function findingView(finding) {
  const { episode, arms, hit } = finding;
  const tag = (arm) => {
    const story = storyOf(episode, arm);
    const said = text(story.verdict);
    return element("span", `tag ${story.tone}`, `${data.arms[arm].name}: ${said.length > 200 ? `${said.slice(0, 200)}…` : said}`);
  };
  const name = Object.assign(link(addressOf(finding), "", element("code", "", episode.name)), { id: rowId(episode) });
  return element("li", "finding", name, ...arms.map(tag), hit?.text && excerptView(hit.text, chosen().q));
}

// A search keeps the filters, so it says what they hide.
function showElsewhere(state, found) {
  const open = { arm: EVERY, kind: EVERY, by: "", group: "", page: "" };
  const all = state.q?.trim() ? matches({ ...state, ...open }).length : 0;
  byId("elsewhere").hidden = all <= found.length;
  byId("elsewhere").replaceChildren(`The filters hide ${(all - found.length).toLocaleString("en")} with this text. `,
    link({ ...open, at: "episodes" }, "", `Show all ${all.toLocaleString("en")}`));
}

function showList(state, found) {
  const last = Math.max(Math.ceil(found.length / PAGE_SIZE), 1);
  const page = Math.min(Math.max(parseInt(state.page, 10) || 1, 1), last);
  const start = (page - 1) * PAGE_SIZE;
  const visible = found.slice(start, start + PAGE_SIZE);
  byId("findings").replaceChildren(...visible.map(findingView));
  byId("count").textContent = found.length
    ? `${start + 1} to ${start + visible.length} of ${found.length.toLocaleString("en")}`
    : "No episode in this page fits.";
  showElsewhere(state, found);
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).disabled = to < 1 || to > last;
    byId(id).onclick = () => {
      go({ page: to });
      byId("list").scrollIntoView();
      byId("findings").querySelector("a").focus({ preventScroll: true });
    };
  }
  byId("arm").value = state.arm ?? "";
  byId("kind").value = kindIn(state);
  if (byId("search").value !== (state.q ?? "")) byId("search").value = state.q ?? "";
  Object.assign(byId("group"), {
    hidden: !state.by,
    href: addressWith({ by: "", group: "", page: "" }),
    textContent: `${data.groupings[state.by]}: ${state.group} (clear)`,
  });
}

function showEpisode(state, found) {
  const open = findEpisode(state.episode);
  const place = found.findIndex(({ episode }) => episode === open?.episode);
  const toward = (title, other) => place >= 0 && other && link(addressOf(other), "", title);
  const row = place < 0 ? { at: "episodes" } : { at: rowId(open.episode), page: Math.floor(place / PAGE_SIZE) + 1 };
  const back = link({ episode: "", ...row }, "", "Back to the list");
  const absent = element("p", "", `This page does not hold ${state.episode}. If the run has it, gatebench show opens it.`);
  byId("episode").replaceChildren(
    element("div", "others", back, toward("Previous episode", found[place - 1]), toward("Next episode", found[place + 1])),
    ...(open ? episodeView(open.episode, open.arm, open.attempt) : [absent]));
  if (state.q?.trim()) revealHits(state.q);
}

function show() {
  const state = chosen();
  document.documentElement.dataset.theme = state.theme ?? "";
  const dark = state.theme ? state.theme === "dark" : darkByDefault.matches;
  Object.assign(byId("theme"), { hidden: false, textContent: dark ? "Light" : "Dark" });
  byId("theme").onclick = () => go({ theme: dark ? "light" : "dark" }, true);
  for (const each of document.querySelectorAll("nav a")) each.href = addressWith({ at: each.dataset.at });
  const found = matches(state);
  byId("list").hidden = Boolean(state.episode);
  byId("episode").hidden = !state.episode;
  byId(state.episode ? "findings" : "episode").replaceChildren();
  if (state.episode) showEpisode(state, found);
  else showList(state, found);
}

function arrive() {
  show();
  if (returnToPlace()) return;
  const { at, episode } = chosen();
  const call = episode && byId(`call-${findEpisode(episode)?.call}`);
  const target = at ? byId(at) : call || byId(episode ? "episode" : "");
  if (call && call.closest(".fold")) call.closest(".fold").open = true;
  target?.focus({ preventScroll: true });
  target?.scrollIntoView({ block: target.closest(".finding") ? "center" : "start" });
}

// For the controls, which keep their focus and the page's place. Typing makes one step, not many.
function go(changes, replace = false) {
  if (!replace) rememberPlace();
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(changes));
  show();
}

function setUpFilters() {
  const roles = { raw: " (no guard)", guard: "", control: " (control)", ceiling: " (ceiling)" };
  const kinds = [...new Set(data.stories.flatMap((story) => story.kinds))].sort();
  byId("arm").append(new Option(data.inQuestion[0] ? "the real guards" : "with no guard", ""),
    ...data.arms.filter(({ told }) => told).map(({ name, role }) => new Option(name + roles[role], name)), new Option("all arms", EVERY));
  byId("kind").append(new Option("any failure", FAILURE), ...(data.inQuestion.length > 1 ? [new Option("the guards differ", DIFFERENT)] : []),
    ...kinds.map((kind) => new Option(kind, kind)), new Option("all episodes", EVERY));
  byId("arm").oninput = ({ target }) => go({ arm: target.value, page: "" });
  byId("kind").oninput = ({ target }) => go({ kind: target.value, page: "" });
  byId("search").oninput = ({ target }) => go({ q: target.value, page: "" }, Boolean(chosen().q));
  const quotes = data.episodes.some(({ exhibit }) => exhibit?.events.length);
  byId("left-out").textContent = `${quotes ? "This page holds text from the traces. " : ""}${data.leftOut}`;
}

setUpFilters();
addEventListener("hashchange", arrive);
// A link to where the reader already is changes no address, and should still lead there.
addEventListener("click", ({ target }) => {
  const clicked = target.closest("a");
  if (clicked?.closest("td")) {
    const wanted = new URLSearchParams(clicked.hash.slice(1));
    if (chosen().theme) wanted.set("theme", chosen().theme);
    clicked.hash = wanted;
  }
  if (clicked?.hash === location.hash) {
    history.replaceState(null, "");
    arrive();
  } else if (clicked) {
    rememberPlace(clicked);
  }
});
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll(":is(#fixes, #diagnosis) > details:has(> summary h3):not([open]), #episode details:not([open])")];
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => { details.open = false; }), { once: true });
});
arrive();
