// SPDX-License-Identifier: GPL-2.0-or-later
// The charts of one device over time. Their `context` has the device's findings, the wall clock
// at the start, and span(until, index), which gives the words for a slice.

const HEAT_LEVELS = 7;
const HEAT_PHASES = { q2c: "Q2C", d2c: "D2C", i2c: "I2C", q2g: "Q2G", g2i: "G2I", i2d: "I2D",
  g2d: "G2D", requeue: "requeued", postflush: "flush after", layer: "this layer" };
const BEFORE_DISPATCH = ["q2g", "g2i", "i2d", "g2d"];
const BRACKET_HEIGHT = 22;
const ROLE_HUES = { culprit: "red", victim: "blue", others: "grey" };
const OWNER_HUES = ["green", "orange", "pink", "sky", "dark"];

const asClock = (unixMs) => new Date(unixMs).toLocaleTimeString("sv-SE",
  { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 }).replace(",", ".");

// A stretch of the run, also by the wall clock if the input has one.
const asStretch = ([from, until], started) => `${asMoment(from)} to ${asMoment(until)}` +
  (started ? ` (${asClock(started + from / 1e6)} to ${asClock(started + until / 1e6)})` : "");

// Above the plot, each stretch gets a bar with its finding's name, in a row of its own.
function drawBrackets(plot, findings, started) {
  findings.forEach(({ id, summary, stretch }, row) => {
    const [from, until] = stretch.map(plot.x), y = BRACKET_HEIGHT * (row + 1);
    const fromRight = from > (plot.left + plot.right) / 2;
    plot.box(from, Math.max(until, from + 3), y - 4, y,
      { class: "bracket", "data-tip": `${summary}\n${asStretch(stretch, started)}` });
    plot.add("text", { class: "bracket", x: fromRight ? until : from, y: y - 8,
      "text-anchor": fromRight ? "end" : "start" }, id);
  });
}

function heatChart({ until_ns: until, edges_ns: edges, ops }, op, phase, { findings, started, span }) {
  const marked = findings.filter((finding) => finding.stretch), room = BRACKET_HEIGHT * marked.length;
  const cells = ops[op].phases[phase].bins.flatMap(([first, ...counts], slice) =>
    counts.map((count, offset) => ({ slice, bin: first + offset, count })).filter((c) => c.count));
  const bins = cells.map((cell) => cell.bin), most = largest(cells.map((cell) => cell.count));
  const level = (count) => Math.floor(HEAT_LEVELS * Math.log(count) / Math.log(most + 1));
  const plot = newPlot({
    name: "heat", title: `${HEAT_PHASES[phase]}, ${op}`, height: 280 + room, top: 8 + room,
    x: timeAxis(until.at(-1)),
    y: logAxis(edges[smallest(bins)], edges[largest(bins) + 1], asTime, "latency"),
    keys: [{ label: "1 I/O", hue: "heat0" },
      { label: asCount(Math.ceil((most + 1) ** (3 / HEAT_LEVELS))), hue: "heat3" },
      { label: `up to ${asCount(most)}`, hue: `heat${level(most)}` }],
  });
  shadeStretches(plot, marked);
  drawBrackets(plot, marked, started);
  for (const { slice, bin, count } of cells) {
    plot.box(plot.x(sliceStart(until, slice)), plot.x(until[slice]), plot.y(edges[bin]),
      plot.y(edges[bin + 1]), {
        fill: colour(`heat${level(count)}`), "shape-rendering": "crispEdges",
        "data-tip": `${span(until, slice)}\n${asTime(edges[bin])} to ${asTime(edges[bin + 1])}` +
          `\nI/Os: ${asCount(count)}` });
  }
  return plot.figure;
}

// The time that the operation's I/Os spent in the phase, over the slices that touch the stretch.
function timeSpent({ until_ns: until, ops }, op, phase, [from, to] = [0, Infinity]) {
  const { bins = [], mean_ns } = ops[op].phases[phase] ?? {};
  return sum(bins.map(([, ...counts], slice) =>
    (until[slice] >= from && sliceStart(until, slice) <= to ? sum(counts) * mean_ns[slice] : 0)));
}

// The [operation, phase] that shows a finding. Where the finding leaves a choice, it is the one
// with the most time in its stretch. Q2C serves if the trace lacks the phase.
function heatMapOf(series, ops, { op, phase, stretch }) {
  const costliest = (phases) => (ops.includes(op) ? [op] : ops)
    .flatMap((one) => phases.map((name) => [one, name, timeSpent(series, one, name, stretch)]))
    .filter(([, , ns]) => ns).sort((a, b) => b[2] - a[2])[0];
  return costliest(phase === "q2d" ? BEFORE_DISPATCH : [phase]) ?? costliest(["q2c"]) ?? [];
}

// The mean latency of a member of an array, beside that of the other members.
function peersChart(members, op, phase, context) {
  const lines = members.filter((member) => member.series?.ops[op]?.phases[phase])
    .map(({ name, series }, index) => ({ label: name, until: series.until_ns,
      values: series.ops[op].phases[phase].mean_ns, dash: DASHES[index % DASHES.length],
      hue: index ? OWNER_HUES[(index - 1) % OWNER_HUES.length] : "red" }));
  return lines.length > 1 &&
    timeChart("peers", `Mean ${HEAT_PHASES[phase]} of each member, ${op}`, "latency", asTime, lines, context);
}

function peersOf(device, devices) {
  const array = devices.find(({ members }) => members.length > 1 && members.includes(device.name));
  return devices.filter((other) => other !== device && array?.members.includes(other.name));
}

function ownerLabel(owner, owners) {
  const { comm, title, pid, kworker, cgroup, role } = owner;
  if (role === "others") return "others";
  const namesakes = owners.filter((other) => other !== owner && (kworker ? other.kworker : other.comm === comm));
  const rest = namesakes.some((other) => other.apart && other.cgroup === cgroup);
  const name = kworker ? "kernel workers" : pid ? `${title ?? comm} (${pid})`
    : comm ? `${comm} (${rest ? "other" : "several"} processes)` : "no known process";
  const place = cgroup && namesakes.some((other) => other.cgroup !== cgroup) ? ` in ${cgroup}` : "";
  return `${role ? `${role}: ` : ""}${name}${place}${sum(owner.ios) ? "" : ", none of its I/O is in the sample"}`;
}

function ownerCharts({ estimated, until_ns: until, owners }, context) {
  if (owners.length === 1) {
    return [note(`All ${estimated ? "sampled " : ""}I/O has one owner: ${ownerLabel(owners[0], owners)}.`)];
  }
  const lines = (key) => owners.map((owner, index) => ({ label: ownerLabel(owner, owners), until,
    hue: ROLE_HUES[owner.role] ?? OWNER_HUES[index % OWNER_HUES.length],
    dash: owner.role && owner.role !== "others" ? undefined : DASHES[index % DASHES.length],
    values: perSecond(until, owner[key]) }));
  const title = (what) => `${what} by owner${estimated ? ", estimated from a sample" : ""}`;
  return [timeChart("owner-iops", title("IOPS"), "I/Os a second", asNumber, lines("ios"), context),
    timeChart("owner-bandwidth", title("Bandwidth"), "a second", asBytes, lines("bytes"), context)];
}

// It opens on the heat map of `focus`, which is one of the device's findings or undefined.
function overTime(device, { devices, findings, started_unix_ms: started }, focus) {
  const { series, by_owner } = device;
  if (!series) return [];
  const until = series.until_ns, ops = activeOps([device]).filter((op) => series.ops[op]);
  const context = { started, findings: findings.filter((finding) => finding.device === device.name),
    span: (ends, index) => asStretch([sliceStart(ends, index), ends[index]], started) };
  const phasesOf = (op) => Object.keys(HEAT_PHASES).filter((phase) => series.ops[op].phases[phase]);
  const rates = (key) => Object.keys(series.ops).map((op, index) => ({ label: op, hue: OP_HUES[op],
    dash: DASHES[index], until, values: perSecond(until, series.ops[op][key]) }));
  const any = Object.keys(series.ops).length;
  const [firstOp, firstPhase] = focus ? heatMapOf(series, ops, focus) : [];
  const members = [device, ...peersOf(device, devices)];
  const totals = any ? [timeChart("iops", "IOPS", "I/Os a second", asNumber, rates("requests"), context),
    timeChart("bandwidth", "Bandwidth", "a second", asBytes, rates("bytes"), context)] : [];
  const owners = by_owner ? ownerCharts(by_owner, context) : [];
  return [
    heading(`Latency over time, on ${device.name}`),
    chooser(ops, (op) => op, (op) => chooser(phasesOf(op), (phase) => HEAT_PHASES[phase], (phase) =>
      [peersChart(members, op, phase, context), heatChart(series, op, phase, context)], firstPhase), firstOp),
    ...(focus?.culprit ? [...owners, ...totals] : [...totals, ...owners]),
    timeChart("depth", "Depth", "requests", asNumber, [
      { label: "in flight", hue: "blue", until, values: series.in_flight },
      { label: "queued", hue: "orange", dash: "7 3", until, values: series.queued },
    ], { ...context, xTitle: "time into the trace" }),
  ];
}
