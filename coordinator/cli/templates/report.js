"use strict";
const byId = (id) => document.getElementById(id);
const slider = byId("slider");
const [rare, abundant, points] = JSON.parse(slider.dataset.curve);

const share = (part, whole) => (whole > 0 ? part / whole : 0);
const amount = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 0 });
const percent = (value) => (100 * value).toFixed(value > 0 && value < 0.01 ? 3 : 1) + "%";
const costOf = ([, caught, alarms]) => byId("alarm-cost").value * alarms + byId("miss-cost").value * (rare - caught);

function mark(chart, x, y) {
  const marker = byId(chart).querySelector(".marker");
  for (const [name, value] of Object.entries({ cx: 56 + 250 * x, cy: 230 - 220 * y, r: 5.5 })) {
    marker.setAttribute(name, value);
  }
}

function show() {
  const point = points[slider.value];
  const [threshold, caught, alarms, ends] = point;
  const [recall, precision] = [share(caught, rare), share(caught, caught + alarms)];
  const [recallLow, recallHigh, precisionLow, precisionHigh] = ends.map(percent);
  const texts = {
    threshold: threshold.toPrecision(4),
    flag: Number(threshold.toPrecision(9)),
    caught: amount(caught),
    missed: amount(Math.max(rare - caught, 0)),
    "false-alarms": amount(alarms),
    passed: amount(Math.max(abundant - alarms, 0)),
    "recall-share": `${percent(recall)} (${recallLow} to ${recallHigh})`,
    "precision-share": caught + alarms > 0 ? `${percent(precision)} (${precisionLow} to ${precisionHigh})` : "no alerts",
    "alert-share": percent(share(caught + alarms, rare + abundant)),
    cost: amount(costOf(point)),
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  slider.setAttribute("aria-valuetext", texts.threshold);
  mark("precision", recall, precision);
  mark("roc", share(alarms, abundant), recall);
}

function moveTo(index) {
  slider.value = index;
  show();
}

addEventListener("input", show);
byId("reset").onclick = () => moveTo(slider.defaultValue);
byId("cheapest").onclick = () => {
  const costs = points.map(costOf);
  moveTo(costs.lastIndexOf(Math.min(...costs)));
};
show();
