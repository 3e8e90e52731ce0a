// Numbers, times and names as people read them.

export const TIERS = { short_term: "Short-term", long_term: "Long-term", archived: "Archived" };

const format = (options) => {
  const formatter = new Intl.DateTimeFormat(undefined, options);
  return (time) => formatter.format(new Date(time));
};

export const day = format({ month: "short", day: "numeric" });
export const date = format({ dateStyle: "medium" });
export const clock = format({ timeStyle: "short" });
export const moment = format({ dateStyle: "medium", timeStyle: "short" });
export const second = format({ dateStyle: "medium", timeStyle: "medium" });

// As a field for a date and time takes it.
export const local = (time) => new Date(new Date(time) - new Date(time).getTimezoneOffset() * 60_000).toJSON().slice(0, 16);

const DAY_MS = 86_400_000;

export const tickFormat = (spanMs) => (spanMs < DAY_MS ? clock : spanMs < 300 * DAY_MS ? day : date);
export const number = (value) => value.toLocaleString();
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const typedTags = (text) => text.split(/,|\s(?=#)/).map((tag) => tag.trim().replace(/^#+/, "")).filter(Boolean);
// A coding agent's project is named by its path, and the end of that would be cut off first.
export const scopeLabel = (scope) => scope.replace(/^project:.*[\\/]([^\\/]+)$/, "$1 ($&)");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
