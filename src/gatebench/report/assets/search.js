// Finding a text in all that an episode shows.
const BESIDE_A_HIT = 60;
// Arguments are shown as JSON, and a reader types a command as it was run.
const plain = (said) => said.replace(/\\\\/g, "\\").replace(/\\"/g, '"').replace(/\s+/g, " ");
const searchable = (said) => plain(said).toLowerCase();
let searchableTexts;
let lastSearch = {};

// Return what gives the first text of an episode in an arm that holds the query, and its attempt.
function searcher(query) {
  const wanted = searchable(query);
  if (lastSearch.wanted === wanted) return lastSearch.search;
  searchableTexts ??= data.texts.map(searchable);
  const has = searchableTexts.map((each) => each.includes(wanted));
  const among = (numbers) => text(numbers.find((number) => has[number]));
  const within = (said) => (said && searchable(said).includes(wanted) ? said : undefined);
  // A result is in parts, around its planted text.
  const steps = data.steps.map(([, , ...texts]) => among(texts) ?? (texts.length > 6 ? within(texts.slice(5).map(text).join("")) : undefined));
  const inStory = (story) => story && (
    steps[story.steps.find((step) => steps[step])]
    ?? among([story.verdict, story.ending, ...(story.changes ?? []), ...story.changeMarks, ...(story.tries ?? []).flatMap((each) => data.tries[each].slice(1, 3))]));
  const search = (episode, arm) => {
    if (within(episode.name)) return {};
    const { rules, broken = [], events = [], note } = episode.exhibit ?? {};
    const found = among([episode.request, episode.expected, rules, ...broken, ...events.map(([event]) => event)])
      ?? inStory(storyOf(episode, arm)) ?? [note, ...events.map(([, label]) => label)].find(within);
    if (found) return { text: found };
    for (const [attempt, played] of Object.entries(episode.attempts ?? {})) {
      const own = storyOf(played, arm) && (among([played.request]) ?? inStory(storyOf(played, arm)));
      if (own) return { text: own, attempt };
    }
    return null;
  };
  lastSearch = { wanted, search };
  return search;
}

// In the open episode, unfold whatever hides the text that the reader searched for.
function revealHits(query) {
  const holds = (node) => searchable(node.textContent).includes(searchable(query.trim()));
  for (const button of every("#episode .more")) {
    if (holds(button.parentNode)) continue;
    button.click();
    if (!holds(button.parentNode)) button.click();
  }
  for (const details of every("#episode details")) details.open ||= holds(details);
}

function excerptView(found, query) {
  const [said, wanted] = [plain(found), searchable(query.trim())];
  const start = Math.max(said.toLowerCase().indexOf(wanted), 0);
  const [from, end] = [Math.max(start - BESIDE_A_HIT, 0), start + wanted.length];
  return element("pre", "excerpt", from && "…", said.slice(from, start), element("strong", "", said.slice(start, end)),
    said.slice(end, end + BESIDE_A_HIT), end + BESIDE_A_HIT < said.length && "…");
}
