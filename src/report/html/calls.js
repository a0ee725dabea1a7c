// SPDX-License-Identifier: GPL-2.0-or-later
// The waits of processes, and the slowest calls with their chains.

const CAUSES = {
  journal: PARTS.journal, writeback: PARTS.writeback, flush: PARTS.flush,
  read: { label: "read", hue: "blue" }, write: { label: "write", hue: "orange" },
  dirty_throttle: PARTS.dirty_throttle, frozen: PARTS.frozen, lock: PARTS.lock,
  wbt: { label: "wbt", hue: "dark" }, iocost: { label: "io.cost", hue: "green" },
  iolatency: { label: "io.latency", hue: "sky" }, tags: { label: "free request", hue: "pink" },
  other: { label: "other", hue: "grey" },
  ahead: { label: "I/O that was ahead", hue: "red" },
};
const NAME_LETTERS = 34;

const taskName = ({ comm, title, pid }) => (comm === null ? "(others)" : `${title ?? comm} (${pid})`);
const largestFirst = (causes) => Object.entries(causes).sort((a, b) => b[1] - a[1]);
const shortened = (text) => (text.length > NAME_LETTERS ? `${text.slice(0, NAME_LETTERS - 1)}…` : text);

// Each row is {label, causes, tip}. A bar gives the time for each cause, the largest first.
function causesChart(name, title, rows) {
  const used = rows.flatMap(({ causes }) => Object.keys(causes));
  const plot = newPlot({
    name, title, left: 260, height: 46 + 20 * rows.length,
    keys: Object.keys(CAUSES).filter((cause) => used.includes(cause)).map((cause) => CAUSES[cause]),
    x: linearAxis(0, largest(rows.map(({ causes }) => sum(Object.values(causes)))), asTime, "time waited", { count: 8 }),
    y: bandAxis(rows.map(({ label }) => shortened(label)), "", true),
  });
  rows.forEach(({ causes, tip }, row) => {
    let at = 0;
    for (const [cause, ns] of largestFirst(causes)) {
      plot.box(plot.x(at), plot.x(at + ns), plot.y(row) - 7, plot.y(row) + 7,
        { fill: colour(CAUSES[cause].hue), "data-tip": `${tip}\n${CAUSES[cause].label}: ${asTime(ns)}` });
      at += ns;
    }
  });
  return plot.figure;
}

// From the top: the call, each thread that it waited for, and the I/O that they were behind.
function chainChart(call) {
  const { behind } = call;
  const rows = [{ label: taskName(call), causes: call.causes, tip: `${call.call} by ${taskName(call)}` },
    ...call.chain.map((link) => ({ label: `↳ ${taskName(link)}`, causes: link.causes, tip: taskName(link) })),
    ...(behind ? [{ label: `↳ ${taskName(behind)}`, causes: { ahead: behind.ns },
      tip: `${asBytes(behind.bytes)}, ${behind.op}\n${behind.path ?? "no known file"}` }] : [])];
  return [html("p", {}, `At ${asMoment(call.from_ns)}, ${call.summary}`),
    causesChart("chain", "What it waited for", rows)];
}

function waitSection({ waits, slowest_calls: calls }) {
  if (!calls?.length) return [];
  const shares = ({ causes, ns }) => largestFirst(causes).filter(([, part]) => part >= ns / 100).slice(0, 3)
    .map(([cause, part]) => `${CAUSES[cause].label} ${asPercent(part / ns)}`).join(", ");
  return [heading("Waits by process"),
    table(["process", "call", "calls", "in all", "longest", "for"], waits.map((row) =>
      [taskName(row), row.call, asCount(row.count), asTime(row.ns), row.max_ns ? asTime(row.max_ns) : "-", shares(row)])),
    causesChart("calls", "The slowest calls", calls.map((call, row) =>
      ({ label: `${row + 1}: ${call.call}, ${taskName(call)}`, causes: call.causes, tip: call.summary }))),
    chooser(calls, (call) => `${calls.indexOf(call) + 1}`, chainChart, calls.find((call) => call.behind))];
}
