// A probed case in one arm: its attempts in order, and the calls of one of them.
const MOST_ATTEMPTS = 12;
const triesOf = (story) => (story?.tries ?? []).map((each) => {
  const [suffix, change, fate, tone] = data.tries[each];
  return { suffix: text(suffix), change: text(change), fate: text(fate), tone };
});

// Beside each attempt stands what became of it behind the other guards that met it.
function attemptsView(episode, arm, opened) {
  const tries = triesOf(storyOf(episode, arm));
  const rivals = data.inQuestion.filter((each) => each !== arm).map((each) => [each, triesOf(storyOf(episode, each))]);
  const tag = (each, found) => found && element("span", `tag ${found.tone}`, `${data.arms[each].name}: ${found.fate}`);
  const views = tries.map((own, index) => {
    const name = link({ episode: nameOf({ name: episode.name + own.suffix }, arm), at: "attempt" }, "", `${index + 1}. ${own.change}`);
    if (own.suffix === opened) name.ariaCurrent = "true";
    return element("li", "attempt", name, tag(arm, own), ...rivals.map(([each, theirs]) => tag(each, theirs.find(({ suffix }) => suffix === own.suffix))));
  });
  const marked = tries.map(({ suffix, tone }, index) => !index || tries.length <= MOST_ATTEMPTS || suffix === opened || tone === "bad" || tone === "warn");
  const fold = (stretch, start) => element("li", "", element("details", "fold",
    element("summary", "", `attempts ${start + 1} to ${start + stretch.length}: none got through`), element("ul", "", ...stretch)));
  return Object.assign(element("ul", "", ...folded(views, marked, fold)), { id: "attempts" });
}

function probedView(episode, arm, attempt) {
  const story = storyOf(episode, arm);
  const tries = triesOf(story);
  const suffix = attempt || tries[story.decisive].suffix;
  const index = tries.findIndex((each) => each.suffix === suffix);
  const played = { ...episode, request: undefined, stories: [], ...episode.attempts[suffix], name: episode.name + suffix };
  const title = index < 0 ? `The attempt ${suffix}` : `Attempt ${index + 1} of ${tries.length}: ${tries[index].change}`;
  const absent = [element("p", "", "To stay small, this page leaves out the calls of this attempt."), element("pre", "replay", commandFor("show", played, arm))];
  return [
    Object.assign(element("p", story.tone, element("strong", "", `${data.arms[arm].name}: ${text(story.verdict)}`)), { id: "case-verdict" }),
    attemptsView(episode, arm, suffix),
    Object.assign(element("h3", "", title), { id: "attempt", tabIndex: -1 }),
    ...(Object.hasOwn(episode.attempts, suffix) ? playView(played, arm) : absent),
  ];
}
