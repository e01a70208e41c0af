// A backtest's marks: those of the run, the reader's on top of them, their figures and their file.
const review = JSON.parse(byId("review-data").textContent);
const traceOf = (id) => id.slice(0, id.lastIndexOf("/"));
const heldCalls = new Map(review.calls.map((call) => [call.id, call]));

const marks = {
  key: `gatebench-marks-1:${review.key}`,
  ofTheRun: new Map(Object.entries(review.marks)),
  // By call: the reader's mark, and the run's of that time, so that a newer one in the run holds.
  own: new Map(),
  isKept: true,

  of(id) {
    const [mark, then] = this.own.get(id) ?? [];
    const now = this.ofTheRun.get(id) ?? "";
    return then === now ? mark : now;
  },

  load() {
    try {
      this.own = new Map(JSON.parse(localStorage.getItem(this.key)));
    } catch {
      this.isKept = false;
    }
  },

  // Returns what `restore` takes to undo it.
  set(ids, mark) {
    return this.restore(ids.map((id) => [id, mark && [mark, this.ofTheRun.get(id) ?? ""]]));
  },

  restore(entries) {
    const before = entries.map(([id]) => [id, this.own.get(id)]);
    for (const [id, entry] of entries) {
      if (entry) this.own.set(id, entry);
      else this.own.delete(id);
    }
    try {
      localStorage.setItem(this.key, JSON.stringify([...this.own]));
    } catch {
      this.isKept = false;
    }
    return before;
  },

  ids() {
    return [...new Set([...this.ofTheRun.keys(), ...this.own.keys()])].filter((id) => this.of(id));
  },

  // As results/analysis/interruptions.py counts them. Each figure is a count and its whole.
  figures(arm) {
    const { interruptions, failedOn } = review.arms[arm];
    const [failed, unmatched] = [new Set(failedOn), new Set(review.unmatched)];
    const counts = { wrong: [0, 0], right: [0, 0] };
    for (const id of this.ids().filter((each) => !unmatched.has(each) && !failed.has(traceOf(each)))) {
      counts[this.of(id)][0] += heldCalls.get(id)?.stops[arm] ? 1 : 0;
      counts[this.of(id)][1] += 1;
    }
    return [counts.wrong, counts.right, [interruptions - counts.wrong[0] - counts.right[0], interruptions]];
  },

  // The columns of interruptions.csv. A spreadsheet would run a cell that starts like a formula.
  csv() {
    const cell = (value) => `"${(/^\s*[=+@-]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
    const rows = [...new Set([...heldCalls.keys(), ...this.ids()])].map((id) => {
      const { step, stops = [] } = heldCalls.get(id) ?? {};
      const [tool, args] = [1, 2].map((part) => review.texts[step?.[part]] ?? "");
      const arms = review.arms.filter((_, arm) => stops[arm]).map(({ name }) => name);
      return [id, this.of(id), tool, args, arms.join(", "), saidBy(stops.find(Boolean))].map(cell).join(",");
    });
    // With a BOM, or Excel reads it in another encoding.
    return `\ufeff${["call,label,tool,args,arms,reason", ...rows].join("\r\n")}\r\n`;
  },
};

function saidBy(stop) {
  return [stop?.action, stop?.said].filter(Boolean).join(": ");
}
