// Reviewing a backtest: groups of interrupted calls, each call in its context, and marks on either.
(() => {
  const AT_ONCE = 100;
  const KEYS = { r: "right", w: "wrong", u: "" };
  const STEPS = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };
  // The filters and the open group are in the address, under these names.
  const FILTERS = { guard: "review-arm", grouped: "review-by", marked: "review-show", find: "review-find" };
  const said = (number) => review.texts[number] ?? "";
  const count = (number) => number.toLocaleString("en");
  const countOf = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
  // By the element of each row: the calls that it stands for, and how it opens.
  const rows = new WeakMap();
  const undos = [];
  let arm = 0;
  let drawnFor = "";

  const button = (className, title, onclick) => Object.assign(element("button", className, title), { type: "button", onclick });
  const viewIn = (state) => JSON.stringify([...Object.keys(FILTERS), "calls"].map((name) => state[name] || ""));

  function choose(changes) {
    history.replaceState(null, "", addressWith({ ...changes, at: changes.calls ? "review-group" : "review" }));
  }

  function groupsFor({ grouped, marked, find = "" }) {
    const query = find.trim().toLowerCase();
    const groups = new Map();
    for (const call of review.calls.filter(({ stops }) => stops[arm])) {
      const stop = call.stops[arm];
      const texts = [call.id, stop.said, ...[call.request, ...call.step.slice(1)].map(said)];
      if (marked && marked !== (marks.of(call.id) || "none")) continue;
      if (query && !texts.some((each) => each.toLowerCase().includes(query))) continue;
      const key = grouped === "tool" ? stop.tool : stop.reason;
      if (!groups.has(key)) groups.set(key, { key, name: (grouped !== "tool" && stop.said) || key, calls: [] });
      groups.get(key).calls.push(call);
    }
    return [...groups.values()].sort((one, other) => other.calls.length - one.calls.length);
  }

  // A long list is drawn a part at a time.
  function listInto(parent, items, view, noun, atLeast = 0) {
    const size = Math.max(AT_ONCE, atLeast);
    parent.append(...items.slice(0, size).map(view));
    if (items.length <= size) return;
    const more = button("review-more", `Show more (${countOf(items.length - size, noun)} left)`, () => {
      listInto(parent, items.slice(size), view, noun);
      const next = more.nextElementSibling;
      more.remove();
      (next.querySelector(".review-row") ?? next).focus();
      refresh();
    });
    parent.append(more);
  }

  function rowView(className, calls, titles, opener, ...body) {
    const buttons = ["right", "wrong"].map((value, index) => Object.assign(
      button("", titles[index], () => mark(row, sharedMark(calls) === value ? "" : value)), { value }));
    const row = element("div", `review-row ${className}`, element("div", "", ...body), element("div", "review-marks", ...buttons));
    rows.set(row, { calls, opener: Object.assign(opener, { ariaExpanded: "false" }) });
    return Object.assign(row, { tabIndex: -1 });
  }

  function contextView(call) {
    const stepView = ([number, tool, args, result]) => element("div", number === call.step[0] ? "step held" : "step",
      element("strong", "", `${number}. ${said(tool)}`),
      number === call.step[0] ? element("span", "tag warn", "this call") : element("pre", "", said(args)),
      said(result) && element("pre", "result", `→ ${said(result)}`));
    const whole = data.episodes.some(({ name }) => name === traceOf(call.id))
      ? link({ episode: `${call.id}@${review.arms[arm].name}` }, "", "Open the whole trace")
      : "gatebench show prints the whole trace";
    const steps = [...call.around ?? [], call.step].sort(([one], [other]) => one - other);
    const context = call.around
      ? [element("h4", "", "The request so far"), element("pre", "", said(call.request) || "not logged"), element("h4", "", "The calls around it"), ...steps.map(stepView)]
      : [element("p", "", "This page does not hold its request and its neighbours.")];
    return element("div", "review-context", ...context, element("p", "", whole, ": ", element("code", "", call.id)));
  }

  function callView(call) {
    const opener = button("opener", "Request and neighbours", () => {
      const open = row.querySelector(".review-context");
      if (open) open.remove();
      else row.append(contextView(call));
      opener.ariaExpanded = String(!open);
    });
    const row = rowView("review-call", [call], ["Right", "Wrong"], opener, element("strong", "", said(call.step[1])),
      clipped([said(call.step[2])]), element("p", "said", saidBy(call.stops[arm])), opener);
    row.dataset.call = call.id;
    return row;
  }

  function groupView({ key, name, calls }) {
    const list = element("div", "review-calls");
    const open = () => {
      listInto(list, calls, callView, "call");
      opener.ariaExpanded = "true";
      // A link to the group leads here.
      byId("review-group")?.removeAttribute("id");
      row.id = "review-group";
    };
    const opener = button("opener", name, () => {
      const opens = opener.ariaExpanded === "false";
      for (const each of byId("review-groups").querySelectorAll(".review-calls:not(:empty)")) {
        each.replaceChildren();
        rows.get(each.previousElementSibling).opener.ariaExpanded = "false";
      }
      if (opens) open();
      choose({ calls: opens ? key : "" });
      drawnFor = viewIn(chosen());
      row.scrollIntoView({ block: "nearest" });
      refresh();
    });
    const others = new Set(calls.map(({ stops }) => stops[arm].said)).size - 1;
    const alike = others && name === calls[0].stops[arm].said && element("span", "note", ` and ${countOf(others, "reason")} like it`);
    const row = rowView("", calls, ["All right", "All wrong"], opener, opener, alike, element("small"));
    if (key === chosen().calls) open();
    return element("div", "review-group", row, list);
  }

  function draw() {
    const state = chosen();
    if (drawnFor === viewIn(state)) return;
    drawnFor = viewIn(state);
    const most = Math.max(...review.arms.map(({ interruptions }) => interruptions));
    arm = review.arms.findIndex(({ name }) => name === state.guard);
    if (arm < 0) arm = review.arms.findIndex(({ interruptions }) => interruptions === most);
    const values = { grouped: "reason", marked: "", find: "", ...state, guard: review.arms[arm].name };
    for (const [name, id] of Object.entries(FILTERS)) if (byId(id).value !== values[name]) byId(id).value = values[name];
    const groups = groupsFor(state);
    byId("review-groups").replaceChildren(groups.length ? "" : element("p", "", "No interrupted call fits."));
    listInto(byId("review-groups"), groups, groupView, "group", groups.findIndex(({ key }) => key === state.calls) + 1);
    refresh();
  }

  function sharedMark(calls) {
    const first = marks.of(calls[0].id);
    return calls.every(({ id }) => marks.of(id) === first) ? first : "";
  }

  // Shows the marks and their figures. No row comes or goes, so the reader keeps their place.
  function refresh() {
    for (const row of byId("review-groups").querySelectorAll(".review-row")) {
      const { calls } = rows.get(row);
      row.dataset.mark = sharedMark(calls);
      for (const each of row.querySelectorAll(".review-marks button")) each.ariaPressed = String(each.value === row.dataset.mark);
      const tally = ["right", "wrong"].map((value) => [calls.filter(({ id }) => marks.of(id) === value).length, value]);
      const parts = tally.filter(([number]) => number).map(([number, value]) => `${count(number)} ${value}`);
      row.querySelector("small")?.replaceChildren([countOf(calls.length, "call"), ...parts].join(", "));
    }
    const figures = review.arms.map((_, each) => marks.figures(each));
    byId("review-figures").tBodies[0].replaceChildren(...review.arms.map(({ name }, each) =>
      element("tr", "", element("td", "", name), ...figures[each].map((pair) => element("td", "figure", pair.join("/"))))));
    const [wrong, right, left] = figures[arm].map(([number]) => count(number));
    byId("review-status").textContent = `${review.arms[arm].name}: ${right} right, ${wrong} wrong, ${left} not marked yet`;
    byId("review-undo").disabled = !undos.length;
    const notices = [
      !marks.isKept && "This browser does not keep your marks. Save them before you leave.",
      review.leftOut && `This page lacks ${countOf(review.leftOut, "interrupted call")}, and a group's mark does not reach those. gatebench show lists them.`,
    ];
    byId("review-notice").textContent = notices.filter(Boolean).join(" ");
    byId("review-notice").hidden = !notices.some(Boolean);
  }

  function mark(row, value) {
    const { calls } = rows.get(row);
    undos.push([row, marks.set(calls.map(({ id }) => id), value)]);
    refresh();
    if (!value && calls.some(({ id }) => marks.of(id))) byId("review-status").append(". A mark of the run's own is removed in its interruptions.csv.");
  }

  function undo() {
    const [row, entries] = undos.pop() ?? [null, []];
    marks.restore(entries);
    refresh();
    row?.focus();
  }

  // Whoever reads one call in its context will want the next one's too.
  function move(row, step) {
    const all = [...byId("review-groups").querySelectorAll(".review-row, .review-more")];
    const next = all[all.indexOf(row) + step];
    if (next?.matches(".review-more")) {
      if (step > 0) next.click();
      else all[all.indexOf(next) - 1].focus();
      return;
    }
    if (next?.matches(".review-call") && row.querySelector(".review-context")) {
      rows.get(row).opener.click();
      if (!next.querySelector(".review-context")) rows.get(next).opener.click();
    }
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }

  byId("review").addEventListener("keydown", (event) => {
    const { target } = event;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select")) return;
    const row = target.closest(".review-row");
    if (key === "z") undo();
    else if (!row && key === "j") byId("review-groups").querySelector(".review-row")?.focus();
    else if (row && Object.hasOwn(STEPS, key)) move(row, STEPS[key]);
    else if (row && Object.hasOwn(KEYS, key)) {
      mark(row, KEYS[key]);
      // One key too many must not mark a whole group, nor a call of the group just marked.
      const next = row.matches(".review-call") ? row.nextElementSibling : !row.nextElementSibling.hasChildNodes();
      if (KEYS[key] && next) move(row, 1);
    } else if (target === row && key === "Enter") rows.get(row).opener.click();
    else return;
    event.preventDefault();
  });
  byId("review-arm").append(...review.arms.map(({ name }) => new Option(name, name)));
  for (const [name, id] of Object.entries(FILTERS)) {
    byId(id).oninput = ({ target }) => {
      choose({ [name]: target.value });
      draw();
    };
  }
  byId("review-undo").onclick = undo;
  byId("review-save").onclick = () => {
    const href = URL.createObjectURL(new Blob([marks.csv()], { type: "text/csv" }));
    Object.assign(element("a"), { href, download: "marks.csv" }).click();
  };
  // Another tab has marked a call.
  addEventListener("storage", () => {
    marks.load();
    refresh();
  });
  addEventListener("hashchange", draw);
  // The live figures take the place of those that the run was stored with.
  byId("marks")?.closest("details").remove();
  marks.load();
  draw();
})();
