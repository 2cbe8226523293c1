// Numbers and times as text. What is undefined reads as a dash.

const LOCALE = "en-US";

function formatter(options) {
  const { format } = new Intl.NumberFormat(LOCALE, options);
  return (value) => (value == null ? "–" : format(value));
}

export const count = formatter({});
export const size = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const digits = formatter({ maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const share = formatter({ style: "percent", maximumSignificantDigits: 4 });
// A promise is never rounded up.
export const target = formatter({ style: "percent", maximumFractionDigits: 6, roundingMode: "floor" });
export const atLeast = formatter({ style: "percent", maximumFractionDigits: 1, roundingMode: "floor" });

export const interval = (bounds) => (bounds ? `${percent(bounds[0])} to ${percent(bounds[1])}` : "–");

export const plural = (n, noun, many = `${noun}s`) => `${count(n)} ${n === 1 ? noun : many}`;

export const moment = (text) => new Date(text).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  const unit = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([length]) => seconds >= length);
  return unit ? plural(Math.floor(seconds / unit[0]), unit[1]) : "under a minute";
}

export const labelText = (label) => (label == null ? "(missing)" : String(label));
