(async () => {
  "use strict";

  const byId = (id) => document.getElementById(id);
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
  const rounded = (x) => x.toLocaleString("en", x >= 100 ? { maximumFractionDigits: 1 } : { maximumSignificantDigits: 4 });
  const percent = (share) => `${Number((share * 100).toPrecision(3))}%`;

  const data = await unpack(byId("data").textContent);
  const zone = data.zone === "Local" ? undefined : data.zone;
  // Swedish writes dates as ISO 8601 does.
  const clock = new Intl.DateTimeFormat("sv-SE", { timeZone: zone, dateStyle: "short", timeStyle: "medium" });
  const when = (offset) => clock.format((data.start + offset) * 1000);
  const whole = { min: data.start, max: data.start + data.times.at(-1) };
  const view = { run: data.runs[data.search ? 1 : 0], span: whole, charts: [], frontier: null };
  data.runs.forEach((run, i) => (run.colour = run.decisions ? `run${i % 6}` : "ideal"));

  async function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  // Strings among the children become text, never markup.
  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function key(tag, label, colourName) {
    const made = element(tag, "key", label);
    made.style.setProperty("--colour", `var(--${colourName})`);
    return made;
  }

  // The index of the entry that holds at a time.
  function indexAt(times, time) {
    let [low, high] = [0, times.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (times[middle] <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  const merge = (...lists) => Array.from(Float64Array.from(new Set(lists.flat())).sort());
  const resample = (times, values, onto) => onto.map((time) => values[indexAt(times, time)]);

  // The [from, to] of each unbroken stretch of entries that pass the test.
  function spells(times, test) {
    const found = [];
    times.forEach((from, i) => {
      const to = times[i + 1] ?? data.times.at(-1);
      if (!test(i)) return;
      if (found.at(-1)?.[1] === from) found.at(-1)[1] = to;
      else found.push([from, to]);
    });
    return found;
  }

  const shortfalls = (run) => (run.shortfalls ??= spells(run.states.at, (i) => run.states.short[i]));
  const gaps = (run) => (run.gaps ??= spells(data.times, (i) => run.loads.some((load) => data.demand[load.demand][i] === null)));

  // Each column of pixels is as dark as the share of its time that is in a
  // spell. Otherwise a month of brief shortfalls would look like one long one.
  function shade(chart, stretches, colourName) {
    const { ctx, bbox } = chart;
    const cover = new Float32Array(Math.ceil(bbox.width));
    for (const stretch of stretches) {
      const [from, to] = stretch.map((offset) => chart.valToPos(data.start + offset, "x", true) - bbox.left);
      for (let x = Math.max(Math.floor(from), 0); x < Math.min(to, cover.length); x++) {
        cover[x] += Math.min(to, x + 1) - Math.max(from, x);
      }
    }
    ctx.save();
    ctx.fillStyle = colour(colourName);
    cover.forEach((share, x) => {
      ctx.globalAlpha = share > 0 ? 0.06 + 0.2 * share : 0;
      ctx.fillRect(bbox.left + x, bbox.top, 1, bbox.height);
    });
    ctx.restore();
  }

  function showTip(chart, children) {
    const tip = byId("tip");
    const box = chart.over.getBoundingClientRect();
    const [x, y] = [box.left + chart.cursor.left, box.top + chart.cursor.top];
    tip.replaceChildren(...children);
    tip.hidden = false;
    tip.style.left = `${Math.max(x + tip.offsetWidth + 32 > innerWidth ? x - tip.offsetWidth - 16 : x + 16, 0)}px`;
    tip.style.top = `${Math.max(Math.min(y + 16, innerHeight - tip.offsetHeight - 8), 0)}px`;
  }

  const fact = (name, value, className = "") => element("div", "fact", element("span", "", name), element("span", className, value));

  function describeMoment(run, offset) {
    const state = indexAt(run.states.at, offset);
    const [replicas, ready] = [run.states.replicas[state], run.states.ready[state]];
    const lines = [element("b", "", `${when(offset)} ${zone ?? ""}`)];
    for (const load of run.loads) {
      const [demand, capacity] = [data.demand[load.demand][indexAt(data.times, offset)], ready * load.capacity];
      lines.push(fact(load.metric, demand === null ? "no value" : rounded(demand)), fact("Capacity", rounded(capacity)));
      if (run.states.short[state] && demand > capacity) lines.push(fact("Short by", rounded(demand - capacity), "short"));
    }
    lines.push(fact("Replicas", replicas > ready ? `${replicas}, of which ${replicas - ready} starting` : `${replicas}`));
    if (run.decisions) {
      const { at, from, to, reason, message } = run.decisions;
      const i = indexAt(at, offset);
      const outcome = from[i] === to[i] ? `stays at ${to[i]}` : `${from[i]} → ${to[i]}`;
      lines.push(element("div", "reason", element("b", "", `${reason[i]}: ${outcome}`), ` (${when(at[i]).slice(11)})`), element("div", "", message[i]));
    }
    return lines;
  }

  // The time under the pointer, or that of a scale event within a few pixels:
  // an event lasts one interval, and could hardly be hit otherwise.
  function pointedOffset(chart, run) {
    const offsetAt = (pixels) => Math.max(chart.posToVal(chart.cursor.left + pixels, "x") - data.start, 0);
    const offset = offsetAt(0);
    run.events ??= run.decisions?.at.filter((_, i) => run.decisions.from[i] !== run.decisions.to[i]) ?? [];
    const before = indexAt(run.events, offset);
    const near = run.events.slice(before, before + 2).filter((at) => offsetAt(-4) <= at && at <= offsetAt(4));
    return near.sort((a, b) => Math.abs(a - offset) - Math.abs(b - offset))[0] ?? offset;
  }

  const axis = (more) => ({
    stroke: colour("dim"), font: "12px system-ui, sans-serif", labelFont: "12px system-ui, sans-serif",
    grid: { stroke: colour("rule"), width: 1 }, ticks: { show: false }, ...more,
  });

  function addChart(parent, title, keys, options, columns) {
    parent.append(element("div", "legend", element("h2", "", title), ...keys.map(([label, name]) => key("span", label, name))));
    const holder = parent.appendChild(element("div", ""));
    const chart = new uPlot({ width: holder.clientWidth, legend: { show: false }, padding: [8, 20, 0, 0], ...options }, columns, holder);
    chart.over.addEventListener("mouseleave", () => (byId("tip").hidden = true));
    return chart;
  }

  const steps = (name, more) => ({ stroke: colour(name), width: 1.25, paths: uPlot.paths.stepped({ align: 1 }), points: { show: false }, ...more });

  // For each size of tick: its label, and the second line on a new year, month, day, hour, minute and second.
  const timeLabels = [
    [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
    [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
    [0.001, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  ];

  function addTimeChart(title, keys, times, columns, { series, bands, height, increments }) {
    const chart = addChart(byId("timeline"), title, keys, {
      height, bands, series: [{}, ...series],
      tzDate: (seconds) => (zone ? uPlot.tzDate(new Date(seconds * 1000), zone) : new Date(seconds * 1000)),
      scales: { x: { ...view.span }, y: { range: (_, __, most) => [0, most * 1.06 || 1] } },
      axes: [axis({ values: timeLabels, space: 80, size: 42 }), axis({ size: 52, values: (_, ticks) => ticks.map(compact), ...increments })],
      cursor: { y: false, points: { show: false }, sync: { key: "time", scales: ["x", null] }, drag: { setScale: false, dist: 4 }, bind: { dblclick: () => () => zoom(whole) } },
      hooks: {
        drawAxes: [(u) => { shade(u, gaps(view.run), "gap"); shade(u, shortfalls(view.run), "short"); }],
        setSelect: [(u) => u.select.width > 0 && zoom({ min: u.posToVal(u.select.left, "x"), max: u.posToVal(u.select.left + u.select.width, "x") })],
        setCursor: [(u) => u.cursor.left >= 0 && u.over.matches(":hover") && showTip(u, describeMoment(view.run, pointedOffset(u, view.run)))],
      },
    }, [times.map((offset) => data.start + offset), ...columns]);
    view.charts.push(chart);
  }

  function zoom(span) {
    if (span.max - span.min >= 5 || span === whole) view.span = span;
    byId("whole").disabled = view.span === whole;
    for (const chart of view.charts) {
      chart.setSelect({ left: 0, width: 0 }, false);
      chart.setScale("x", { ...view.span });
    }
  }

  function zoomToLongestShortfall() {
    const [from, to] = shortfalls(view.run).reduce((a, b) => (b[1] - b[0] > a[1] - a[0] ? b : a));
    const margin = Math.max(2 * (to - from), 600);
    zoom({ min: Math.max(data.start + from - margin, whole.min), max: Math.min(data.start + to + margin, whole.max) });
  }

  function drawDemand(run, load) {
    // A line stops at its last point before a gap, so each gap gets one at its edge.
    const values = data.demand[load.demand];
    const edges = spells(data.times, (i) => values[i] === null).map(([from]) => Math.max(from - 0.001, 0));
    const times = merge(data.times, run.states.at, edges);
    const demand = resample(data.times, values, times);
    const capacity = resample(run.states.at, run.states.ready, times).map((pods) => pods * load.capacity);
    const keys = [["Demand", "demand"], ["Capacity of the ready pods", run.colour], ["Short of capacity", "short"]];
    addTimeChart(load.metric, gaps(run).length ? [...keys, ["No value", "gap"]] : keys, times,
      [demand, capacity.map((most, i) => Math.max(most, demand[i])), capacity], {
        height: 290,
        series: [steps("demand", { width: 1, fill: `${colour("demand")}22` }), steps("short", { width: 0 }), steps(run.colour, { width: 1.5 })],
        bands: [{ series: [2, 3], fill: `${colour("short")}cc` }],
      });
  }

  function drawReplicas(chosen) {
    const runs = [...data.runs.filter((run) => run !== chosen).reverse(), chosen];
    const times = merge([data.times.at(-1)], ...runs.map((run) => run.states.at));
    addTimeChart("Replicas", data.runs.map((run) => [run.name, run.colour]), times, runs.map((run) => resample(run.states.at, run.states.replicas, times)), {
      height: 210,
      series: runs.map((run) => steps(run.colour, { width: run === chosen ? 1.75 : 1 })),
      increments: { incrs: [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8].flatMap((n) => [n, 2 * n, 5 * n]) },
    });
  }

  function drawTimeline() {
    view.charts.splice(0).forEach((chart) => chart.destroy());
    byId("timeline").replaceChildren();
    byId("runs").replaceChildren(...data.runs.map((run) => {
      const button = key("button", run.name, run.colour);
      button.setAttribute("aria-pressed", run === view.run);
      button.onclick = () => { view.run = run; drawTimeline(); };
      return button;
    }));
    view.run.loads.forEach((load) => drawDemand(view.run, load));
    drawReplicas(view.run);
    byId("longest").disabled = shortfalls(view.run).length === 0;
    zoom(view.span);
  }

  // Shortfall is drawn by its square root, which opens up the small values that
  // matter and still has a place for 0.
  function drawFrontier({ trials, present, best, limit }) {
    const frontier = trials.filter((trial) => trial.frontier).sort((a, b) => a.short - b.short);
    const [least, most] = [frontier.at(-1).hours * 0.92, Math.max(present.hours, best.hours * 1.2, Math.min(frontier[0].hours, best.hours * 2)) * 1.08 || 1];
    const widest = Math.sqrt(Math.max(present.short, best.short, limit * 4, frontier.at(-1).short)) * 1.05 || 0.1;
    const place = (u, trial, onCanvas) => [u.valToPos(Math.sqrt(trial.short), "x", onCanvas), u.valToPos(trial.hours, "y", onCanvas)];

    function paint(u) {
      const { ctx, bbox } = u;
      const dot = (trial, radius, fill) => {
        ctx.beginPath();
        ctx.arc(...place(u, trial, true), radius * uPlot.pxRatio, 0, 2 * Math.PI);
        ctx.fillStyle = fill;
        ctx.fill();
      };
      ctx.save();
      ctx.beginPath();
      ctx.rect(0, bbox.top, bbox.left + bbox.width, bbox.height);
      ctx.clip();
      ctx.fillStyle = `${colour("good")}1c`;
      ctx.fillRect(bbox.left, bbox.top, u.valToPos(Math.sqrt(limit), "x", true) - bbox.left, bbox.height);
      trials.forEach((trial) => dot(trial, 2.5, `${colour("ideal")}88`));
      ctx.beginPath();
      frontier.forEach((trial) => ctx.lineTo(...place(u, trial, true)));
      Object.assign(ctx, { strokeStyle: colour("demand"), lineWidth: 1.5 * uPlot.pxRatio }).stroke();
      frontier.forEach((trial) => dot(trial, 2.5, colour("demand")));
      [present, best].forEach((trial, i) => { dot(trial, 9, colour("card")); dot(trial, 7, colour(`run${i}`)); });
      ctx.restore();
    }

    function hover(u) {
      const distance = (trial) => Math.hypot(...place(u, trial, false).map((at, i) => at - [u.cursor.left, u.cursor.top][i]));
      const trial = [present, best].find((marked) => distance(marked) < 8) ?? trials.reduce((a, b) => (distance(b) < distance(a) ? b : a));
      if (u.cursor.left < 0 || distance(trial) > 30) return void (byId("tip").hidden = true);
      showTip(u, [
        fact("Replica-hours", rounded(trial.hours)), fact("Short of capacity", percent(trial.short)), fact("Scale events", rounded(trial.events)),
        element("div", "reason", ...(trial.changes.length ? trial.changes : ["The present settings"]).map((change) => element("div", "", change))),
      ]);
    }

    view.frontier?.destroy();
    byId("frontier").replaceChildren();
    const keys = [[data.runs[0].name, "run0"], [data.runs[1].name, "run1"], ["Frontier", "demand"], ["Other trials", "ideal"], [`Within ${percent(limit)}`, "good"]];
    view.frontier = addChart(byId("frontier"), "Cost against shortfall, on the part that was searched", keys, {
      height: 320, series: [{}, { paths: () => null, points: { show: false } }],
      scales: { x: { time: false, range: [0, widest] }, y: { range: [least, most] } },
      axes: [
        axis({
          label: "Time short of capacity", size: 28, values: (_, ticks) => ticks.map((tick) => percent(tick * tick)),
          splits: () => [0, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1].map(Math.sqrt).filter((tick) => tick <= widest),
        }),
        axis({ label: "Replica-hours", size: 52, values: (_, ticks) => ticks.map(compact) }),
      ],
      cursor: { x: false, y: false, points: { show: false }, drag: { x: false, y: false } },
      hooks: { draw: [paint], setCursor: [hover] },
    }, [[0, widest], [least, most]]);
  }

  function draw() {
    if (data.search) drawFrontier(data.search);
    drawTimeline();
  }

  byId("whole").onclick = () => zoom(whole);
  byId("longest").onclick = zoomToLongestShortfall;
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  draw();
  new ResizeObserver(() => {
    for (const chart of [...view.charts, view.frontier]) chart?.setSize({ width: chart.root.parentNode.clientWidth, height: chart.height });
  }).observe(byId("timeline"));
})();
