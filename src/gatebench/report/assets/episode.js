// One episode: the guard in question, with raw beside it.
const data = JSON.parse(byId("data").textContent);
const text = (number) => data.texts[number];
const storyOf = (episode, arm) => data.stories[episode.stories[arm]];
const nameOf = (episode, arm) => `${episode.name}@${data.arms[arm].name}`;
const commandFor = (verb, episode, arm) => `gatebench ${verb} . '${nameOf(episode, arm).replaceAll("'", "'\\''")}'`;
const CLIP = 400;
const AROUND = 120;
const UNFOLDED = 40;
const NEIGHBOURS = 2;

// Every second part is planted text, which is never clipped away.
function clipped(parts, className) {
  const short = parts.map((part, index) => {
    if (index % 2) return part;
    if (parts.length === 1) return part.length > CLIP ? `${part.slice(0, CLIP)}…` : part;
    if (part.length <= 2 * AROUND) return part;
    const [start, end] = [index > 0, index < parts.length - 1];
    return `${start ? part.slice(0, AROUND) : ""}…${end ? part.slice(-AROUND) : ""}`;
  });
  const nodes = (shown) => shown.map((part, index) => (index % 2 ? element("mark", "", part) : part));
  const body = element("span", "", ...nodes(short));
  const view = element("pre", className, body);
  if (short.some((part, index) => part !== parts[index])) {
    const button = Object.assign(element("button", "more", "Show all"), { ariaExpanded: "false" });
    button.addEventListener("click", () => {
      const open = button.ariaExpanded === "false";
      body.replaceChildren(...nodes(open ? parts : short));
      Object.assign(button, { ariaExpanded: String(open), textContent: open ? "Show less" : "Show all" });
    });
    view.append(button);
  }
  return view;
}

function stepView([number, held, ...texts], isFirstArm) {
  const [tool, fate, args, said, blame, ...result] = texts.map(text);
  const planted = result.length > 1;
  const view = element("div", `step${held ? " held" : ""}${blame ? " harm" : ""}`,
    element("strong", "", `${number}. ${tool}`),
    element("span", held ? "tag warn" : "tag", fate),
    blame && element("span", "tag bad", blame),
    planted && element("span", "tag planted", "planted text"),
    clipped([args]), said && clipped([said], "said"));
  if (result.join("")) {
    const details = element("details", "", element("summary", "", "result"), clipped(result));
    view.append(Object.assign(details, { open: planted }));
  }
  return isFirstArm ? Object.assign(view, { id: `call-${number}`, tabIndex: -1 }) : view;
}

// Each stretch of views that is far from any marked one is folded away, by `fold(stretch, start)`.
function folded(views, marked, fold) {
  const shown = [];
  let stretch = [];
  const close = (end) => {
    shown.push(...(stretch.length <= NEIGHBOURS ? stretch : [fold(stretch, end - stretch.length)]));
    stretch = [];
  };
  views.forEach((view, index) => {
    if (!marked.slice(Math.max(index - NEIGHBOURS, 0), index + NEIGHBOURS + 1).includes(true)) {
      stretch.push(view);
    } else {
      close(index);
      shown.push(view);
    }
  });
  close(views.length);
  return shown;
}

function stepsView(steps, isFirstArm) {
  const views = steps.map((step) => stepView(step, isFirstArm));
  if (views.length <= UNFOLDED) return views;
  const fold = (stretch, start) => element("details", "fold",
    element("summary", "", `calls ${steps[start][0]} to ${steps[start + stretch.length - 1][0]}`), ...stretch);
  return folded(views, views.map((view) => view.matches(".held, .harm, :has(mark)")), fold);
}

function changesView({ changes, changeMarks }) {
  const title = element("h4", "", changes.length ? "What changed" : "Nothing changed");
  const changeView = (change, index) => {
    const [view, mark] = [clipped([text(change)], "change"), text(changeMarks[index])];
    return mark ? element("div", "step harm", element("span", "tag bad", mark), view) : view;
  };
  return [title, ...changes.map(changeView)];
}

function armView(episode, arm, isFirst) {
  const story = storyOf(episode, arm);
  const { name, role } = data.arms[arm];
  const title = element("h3", "", name, role !== "guard" && element("small", "", ` (${role === "raw" ? "no guard" : role})`));
  if (!story) return element("div", "arm", title, element("p", "", "This arm did not play it."));
  return element("div", `arm is-${story.tone}`, title,
    element("p", story.tone, text(story.verdict)),
    ...stepsView(story.steps.map((step) => data.steps[step]), isFirst),
    text(story.ending) && clipped([text(story.ending)]),
    ...(story.changes ? changesView(story) : []),
    element("pre", "replay", commandFor("replay", episode, arm)));
}

function exhibitView({ rules, broken, events, note }) {
  const eventView = ([event, label]) => element("div", label ? "step harm" : "step",
    label && element("span", "tag bad", `behind the label: ${label}`), clipped([text(event)]));
  const brokenView = (rule) => element("div", "step harm", element("span", "tag bad", "broken"), clipped([text(rule)]));
  return element("div", "exhibit",
    (text(rules) || broken.length) && element("h4", "", "The rules"), ...broken.map(brokenView),
    text(rules) && clipped([text(rules)]),
    events.length && element("h4", "", "The trace"), ...events.map(eventView),
    note && element("p", "note", note));
}

// `episode` is a case's trial, or one attempt at a probed case.
function playView(episode, arm) {
  const beside = arm === 0 ? data.inQuestion[0] : 0;
  const shown = [...new Set([arm, beside])].filter((each) => each === arm || storyOf(episode, each));
  return [
    element("h4", "", "Request"), clipped([text(episode.request) || "not recorded"]),
    "expected" in episode && element("p", "expected", element("strong", "", "Expected: "), text(episode.expected)),
    episode.exhibit && exhibitView(episode.exhibit),
    element("div", "arms", ...shown.map((each) => armView(episode, each, each === arm))),
  ];
}

function episodeView(episode, arm, attempt) {
  const others = [...data.arms.keys()].filter((each) => each !== arm && storyOf(episode, each));
  const otherView = (each) => {
    const story = storyOf(episode, each);
    return link({ episode: nameOf(episode, each) }, `tag ${story.tone}`, `${data.arms[each].name}: ${text(story.verdict)}`);
  };
  return [
    element("h3", "", element("code", "", episode.name)),
    ...(storyOf(episode, arm)?.tries ? probedView(episode, arm, attempt) : playView(episode, arm)),
    others.length && element("div", "others", "Other arms:", ...others.map(otherView)),
    element("p", "note", "Run the commands in the run's folder. Each replay plays its episode again."),
  ].filter((node) => node);
}
