// Numbers as people read them, rounded once and as units.py does. A missing number gives null, which stays blank.

const maybe =
  (format) =>
  (value, ...rest) =>
    value == null ? null : format(value, ...rest);

const count = maybe((n) => n.toLocaleString("en-US"));
const plural = (n, noun, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;

/** `method` is "toFixed" or "toExponential". JavaScript rounds an exact half up, and Python to the even digit. */
function rounded(value, method, decimals) {
  const half = value[method](decimals + 60).match(/^(.*[02468])\.?50{59}(e.*)?$/);
  return half ? half[1] + (half[2] ?? "") : value[method](decimals);
}
const significant = (value, digits) => Number(rounded(value, "toExponential", digits - 1));
const trimmed = maybe((value, digits = 3) => String(significant(value, digits)));
function fixed(value, digits) {
  const exponent = Number(rounded(value, "toExponential", digits - 1).split("e")[1]);
  return rounded(value, "toFixed", Math.min(30, Math.max(0, digits - 1 - exponent)));
}

const PREFIXES = [
  [1e15, "P"],
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
  [1, ""],
  [1e-3, "m"],
  [1e-6, "µ"],
  [1e-9, "n"],
];

/** The [factor, name] of the multiple of `unit` that suits a value. Seconds take no large prefix, rates no small one. */
function unitFor(value, unit) {
  const allowed = PREFIXES.filter(([factor]) => (unit === "s" ? factor <= 1 : unit === "J" || factor >= 1));
  const size = Math.abs(value) || 1;
  const [factor, prefix] = allowed.find(([least]) => size >= least) ?? allowed.at(-1);
  return [factor, prefix + unit];
}

const quantity = maybe((value, unit, digits = unit === "s" ? 4 : 3, write = fixed) => {
  const near = significant(value, digits); // First, so that 999.96 µs becomes 1.000 ms.
  const [factor, name] = unitFor(near, unit);
  return `${value === 0 ? 0 : write(near / factor, digits)}\u00a0${name}`;
});
const time = maybe((secs) => quantity(secs, "s"));
const byteSize = maybe((n) => {
  const power = [4, 3, 2, 1].find((power) => n >= 1024 ** power) ?? 0;
  return `${trimmed(n / 1024 ** power, 4)}\u00a0${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});
const times = maybe((ratio) => `${fixed(ratio, 3)}×`);
const percent = maybe((value, wholeFrom = 9.95) => {
  if (value > 0 && value < 0.005) return "<0.01%";
  return `${rounded(value, "toFixed", value <= 0.995 ? 2 : value <= wholeFrom ? 1 : 0)}%`;
});
const signed = maybe((value) => {
  const size = Math.abs(value) < 0.005 ? 0 : Math.abs(value);
  return (size ? (value < 0 ? "−" : "+") : "") + percent(size, 1000);
});
const change = maybe((ratio) => signed((ratio - 1) * 100));
const interval = maybe(([low, high], format) => `${format(low)} to ${format(high)}`);
/** A figure of the user's own. Whole numbers stay whole. */
const ownFigure = maybe((value) =>
  typeof value === "number" && !Number.isInteger(value) ? trimmed(value, 4) : String(value),
);

/** An axis value: large multiples of 1,024 as 64Ki, which is how such sweeps are written. */
function compact(value) {
  for (const [factor, suffix] of [
    [2 ** 40, "Ti"],
    [2 ** 30, "Gi"],
    [2 ** 20, "Mi"],
    [2 ** 10, "Ki"],
  ]) {
    if (value >= 2 ** 14 && value % factor === 0 && value % 1000) return value / factor + suffix;
  }
  if (Math.abs(value) >= 1e15) return value.toPrecision(3);
  return value >= 1e4 && value % 100 === 0
    ? quantity(value, "", 6, trimmed).replace("\u00a0", "")
    : trimmed(value, 7);
}

/** Labels cut to about `most` letters, or to more if two would read the same. */
function shortenedApart(texts, most) {
  const cut = texts.map((text) => shortened(text, most));
  return new Set(cut).size < new Set(texts).size ? shortenedApart(texts, most + 4) : cut;
}

/** Cut in the middle, since names tend to differ at their ends. */
function shortened(text, most) {
  const letters = [...text];
  const half = Math.max(4, (most - 1) >> 1);
  return letters.length <= 2 * half + 1
    ? text
    : [...letters.slice(0, half), "…", ...letters.slice(-half)].join("");
}

/** Names in the order of their numbers: "n: 64" before "n: 1024". */
const collator = new Intl.Collator("en", { numeric: true });
