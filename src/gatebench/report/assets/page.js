// The list of episodes, its filters, and moving about the page.
const PAGE_SIZE = 20;
const EVERY = "*";
const FAILURE = "failure";
// A logged call's id stands for its trace.
const CALL_ID = /^(.*)\/(\d+)-[0-9a-f]{6}$/;
const darkByDefault = matchMedia("(prefers-color-scheme: dark)");

// An id may be CASE, CASE#TRIAL or either with @ARM, and an arm's name may hold an @ too.
function findEpisode(id) {
  const arm = data.arms.findIndex(({ name }) => id.endsWith(`@${name}`));
  const name = arm < 0 ? id : id.slice(0, -data.arms[arm].name.length - 1);
  const named = (...names) => data.episodes.find((each) => names.includes(each.name));
  const whole = named(name, `${name}#0`, name.replace(/#0$/, ""));
  const [, trace, call] = (!whole && name.match(CALL_ID)) || [];
  const episode = whole ?? named(trace);
  if (!episode) return null;
  const failed = data.inQuestion.find((each) => storyOf(episode, each)?.tone === "bad");
  return { episode, call, arm: arm < 0 ? failed ?? data.inQuestion[0] : arm };
}

function armsIn(state) {
  if (state.arm === EVERY) return [...data.arms.keys()];
  const named = data.arms.findIndex(({ name }) => name === state.arm);
  return named < 0 ? data.inQuestion : [named];
}

// A search or a group is about its episodes, whatever became of them.
const kindIn = (state) => state.kind || (state.q || state.by || !data.failuresFirst ? EVERY : FAILURE);

function matches(state) {
  const query = (state.q ?? "").trim().toLowerCase();
  const kind = kindIn(state);
  const fits = data.stories.map((story) =>
    (kind === EVERY || (kind === FAILURE ? story.tone === "bad" : story.kinds.includes(kind)))
    && (!state.by || (Object.hasOwn(story.groups, state.by) && story.groups[state.by].some((name) => text(name) === state.group))));
  const exact = query && findEpisode(state.q.trim());
  if (exact && state.q.includes("@")) return [{ episode: exact.episode, arms: [exact.arm] }];
  const has = query ? data.texts.map((each) => each.toLowerCase().includes(query)) : [];
  const steps = data.steps.map(([, , tool, , args, said]) => has[tool] || has[args] || has[said]);
  const calls = data.stories.map((story) => story.steps.some((step) => steps[step]));
  const arms = armsIn(state);
  return data.episodes.flatMap((episode) => {
    const named = episode === exact?.episode || episode.name.toLowerCase().includes(query) || has[episode.request];
    const found = arms.filter((arm) => fits[episode.stories[arm]] && (named || calls[episode.stories[arm]]));
    return found.length ? [{ episode, arms: found }] : [];
  });
}

function findingView({ episode, arms }) {
  const tag = (arm) => {
    const story = storyOf(episode, arm);
    return element("span", `tag ${story.tone}`, `${data.arms[arm].name}: ${text(story.verdict).slice(0, 160)}`);
  };
  return element("li", "finding", link({ episode: nameOf(episode, arms[0]) }, "", element("code", "", episode.name)), ...arms.map(tag));
}

function showList(state, found) {
  const last = Math.max(Math.ceil(found.length / PAGE_SIZE), 1);
  const page = Math.min(Math.max(parseInt(state.page, 10) || 1, 1), last);
  const start = (page - 1) * PAGE_SIZE;
  const visible = found.slice(start, start + PAGE_SIZE);
  byId("findings").replaceChildren(...visible.map(findingView));
  byId("count").textContent = found.length
    ? `${start + 1} to ${start + visible.length} of ${found.length.toLocaleString("en")}`
    : "No episode in this page fits. Try another arm or outcome.";
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).disabled = to < 1 || to > last;
    byId(id).onclick = () => go({ page: to });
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
  const toward = (title, other) => place >= 0 && other && link({ episode: nameOf(other.episode, other.arms[0]) }, "", title);
  const back = link({ episode: "", at: "episodes" }, "", "Back to the list");
  const absent = element("p", "", `This page does not hold ${state.episode}. If the run has it, gatebench show opens it.`);
  byId("episode").replaceChildren(
    element("div", "others", back, toward("Previous episode", found[place - 1]), toward("Next episode", found[place + 1])),
    ...(open ? episodeView(open.episode, open.arm) : [absent]));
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
  if (state.episode) showEpisode(state, found);
  else showList(state, found);
}

function arrive() {
  show();
  const { at, episode } = chosen();
  const call = episode && byId(`call-${findEpisode(episode)?.call}`);
  const target = at ? byId(at) : call || byId(episode ? "episode" : "");
  if (call && call.closest(".fold")) call.closest(".fold").open = true;
  target?.focus({ preventScroll: true });
  target?.scrollIntoView();
}

// For the controls, which keep their focus and the page's place. Typing makes one step, not many.
function go(changes, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(changes));
  show();
}

function setUpFilters() {
  const roles = { raw: " (no guard)", guard: "", control: " (control)", ceiling: " (ceiling)" };
  const kinds = [...new Set(data.stories.flatMap((story) => story.kinds))].sort();
  byId("arm").append(new Option(data.inQuestion[0] ? "the real guards" : "with no guard", ""),
    ...data.arms.filter(({ told }) => told).map(({ name, role }) => new Option(name + roles[role], name)), new Option("all arms", EVERY));
  byId("kind").append(new Option("any failure", FAILURE), ...kinds.map((kind) => new Option(kind, kind)), new Option("all episodes", EVERY));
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
  if (clicked?.hash === location.hash) arrive();
});
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll(":is(#fixes, #diagnosis) > details:has(> summary h3):not([open]), #episode details:not([open])")];
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => { details.open = false; }), { once: true });
});
arrive();
