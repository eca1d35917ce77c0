// Intervals in charts. None is ever cut off without a sign.

// An axis makes room for an interval up to this factor from its value. A wider one would flatten the rest.
const MOST_REACH = 2;
const INTERVALS_NOTE = "Bars are 95% intervals, and an arrow marks one that goes on.";

/** The values, and as much of their intervals as an axis should hold. */
function withIntervals(values, intervals) {
  return values.flatMap((value, i) => {
    const [low, high] = intervals[i] ?? [value, value];
    return [value, Math.max(low, value / MOST_REACH), Math.min(high, value * MOST_REACH)];
  });
}

const intervalLine = (ends, format) => ends && `95% interval: ${interval(ends, format)}`;

/** Error bars from each point's [low, high], or nothing for a point that has none. */
function errorBars(values, intervals, tone) {
  return {
    array: values.map((value, i) => (intervals[i] ? intervals[i][1] - value : 0)),
    arrayminus: values.map((value, i) => (intervals[i] ? value - intervals[i][0] : 0)),
    color: color(tone),
    thickness: 1.2,
    width: 0,
  };
}

/** Traces of arrows, where a trace's error bars cross the ends of the y axis. */
function cutMarks({ x, y, error_y: bars, customdata }, yaxis) {
  if (!bars || bars.visible === false || !yaxis.range) return [];
  const [bottom, top] = yaxis.range.map((end) => (yaxis.type === "log" ? 10 ** end : end));
  return Object.entries({ "arrow-up": top, "arrow-down": bottom }).flatMap(([symbol, edge]) => {
    const cut = [...y.keys()].filter((i) => y[i] - bars.arrayminus[i] < edge && edge < y[i] + bars.array[i]);
    if (!cut.length) return [];
    return {
      name: "cut off",
      x: cut.map((i) => x[i]),
      y: cut.map(() => edge),
      mode: "markers",
      // Hollow, since a solid triangle is a verdict.
      marker: { symbol: `${symbol}-open`, size: 10, color: bars.color, line: { width: 1.5 } },
      customdata: cut.map((i) => customdata[i]),
    };
  });
}
