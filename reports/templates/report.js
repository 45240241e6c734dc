// Draws the charts that reports/src/page/page.hpp describes, one view of each section at a time.
"use strict";
const { runs, commits, charts } = JSON.parse(document.getElementById("chart-data").textContent);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function linearAxis(text, more) {
  return { title: { display: Boolean(text), text }, ...more };
}

function logAxis(text) {
  const leadingDigit = (tick) => Number(tick.value.toExponential(6).split("e")[0]);
  const afterBuildTicks = (axis) => {
    const digits = axis.max / axis.min > 300 ? [1] : [1, 2, 5];
    const round = axis.ticks.filter((tick) => digits.includes(leadingDigit(tick)));
    if (round.length > 1) axis.ticks = round;
  };
  const callback = (value) =>
    value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
  return linearAxis(text, { type: "logarithmic", afterBuildTicks, ticks: { callback, maxRotation: 0 } });
}

// For each kind of chart: Chart.js's type, its options, and the style of a line.
const kinds = {
  bars: (chart) => ({
    type: "bar",
    options: {
      indexAxis: "y",
      interaction: { mode: "index", axis: "y", intersect: false },
      scales: {
        x: linearAxis(chart.xTitle, {
          position: "top",
          suggestedMax: 1,
          grid: { color: (line) => colour(line.tick?.value === 1 ? "--ink" : "--rule") },
        }),
        y: { grid: { display: false }, ticks: { autoSkip: false, font: { size: 11 } } },
      },
    },
    style: (line) => ({ data: line.y, borderWidth: 0 }),
  }),
  columns: (chart) => ({
    type: "bar",
    options: {
      scales: { x: linearAxis(chart.xTitle, { grid: { display: false } }), y: linearAxis(chart.yTitle) },
    },
    style: (line) => ({ data: line.y, borderWidth: 0 }),
  }),
  trend: (chart) => ({
    type: "line",
    labels: runs,
    tooltip: { footer: ([item]) => commits[item.dataIndex] },
    options: {
      spanGaps: true,
      scales: {
        x: {
          grid: { display: false },
          ticks: { maxRotation: 0, maxTicksLimit: 4, callback: (i) => runs[i].slice(0, 10) },
        },
        y: linearAxis(chart.yTitle, { beginAtZero: true, grace: "5%" }),
      },
    },
    style: (line) => ({
      data: line.y,
      hidden: line.isGuide, // a slow peer would flatten our lines
      pointRadius: runs.map((_, i) => (runs.length <= 60 || i === runs.length - 1 ? 2.5 : 0)),
    }),
  }),
  curves: (chart) => ({
    type: "scatter",
    options: {
      interaction: { mode: "nearest", intersect: false },
      scales: {
        x: logAxis(chart.xTitle),
        y: { ...logAxis(chart.yTitle), afterDataLimits: (axis) => (axis.max *= 1.5) },
      },
    },
    style: (line) => ({ data: pairs(line), showLine: true, pointRadius: 2 }),
  }),
  points: (chart) => ({
    ...kinds.curves(chart),
    tooltip: { title: ([item]) => chart.lines[item.datasetIndex].labels[item.dataIndex] ?? "" },
    style: (line) =>
      line.labels.length > 0
        ? { data: pairs(line), pointRadius: line.isGuide ? 2 : 3, borderWidth: 0 }
        : { data: pairs(line), showLine: true, pointRadius: 0 },
  }),
};

// A logarithmic axis has no place for 0.
function pairs(line) {
  return line.x.map((x, i) => ({ x, y: line.y[i] > 0 ? line.y[i] : null }));
}

const legend = {
  labels: {
    boxWidth: 10,
    boxHeight: 10,
    generateLabels: (chart) =>
      Chart.defaults.plugins.legend.labels.generateLabels(chart).map((l) => ({ ...l, lineWidth: 0 })),
  },
};

function draw(canvas) {
  const chart = charts[canvas.dataset.chart];
  const { type, labels = chart.labels, tooltip = {}, options, style } = kinds[chart.kind](chart);
  const datasets = chart.lines.map((line) => {
    const palette = colour(line.isGuide ? "--guides" : "--ours").split(" ");
    const rank = chart.lines.filter((other) => other.isGuide === line.isGuide).indexOf(line);
    const shade = palette[rank % palette.length];
    return {
      label: line.name,
      backgroundColor: shade,
      borderColor: shade,
      borderWidth: line.isGuide ? 1.25 : 1.75,
      borderDash: line.isGuide ? [5, 3] : [],
      order: Number(line.isGuide),
      ...style(line),
    };
  });
  const barsHeight = 90 + labels.length * (10 + 9 * datasets.length);
  if (chart.kind === "bars") canvas.parentElement.style.height = `${barsHeight}px`;
  Chart.defaults.color = colour("--quiet");
  Chart.defaults.borderColor = colour("--rule");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, {
    type,
    data: { labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: { legend, tooltip: { callbacks: tooltip } },
      ...options,
    },
  });
}

function drawShown(root) {
  for (const canvas of root.querySelectorAll(".view:not([hidden]) canvas")) draw(canvas);
}

// Without a script, every view shows.
for (const section of document.querySelectorAll("section")) {
  const views = [...section.querySelectorAll(".view")];
  if (views.length < 2) continue;
  const menu = document.createElement("select");
  const show = () => views.forEach((view, i) => (view.hidden = i !== menu.selectedIndex));
  menu.ariaLabel = "What to show";
  menu.append(...views.map((view) => new Option(view.querySelector("h3")?.textContent)));
  menu.onchange = () => {
    show();
    drawShown(section);
  };
  views[0].before(menu);
  show();
}
drawShown(document);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawShown(document));
