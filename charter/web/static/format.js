// Numbers, times and money as people read them.

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "–" : `${Math.round(share * 100)}%`);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

export function dollars(usd) {
  if (usd === null) return "unknown";
  const digits = usd > 0 && usd < 0.01 ? 4 : usd < 1000 ? 2 : 0;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  if (seconds < 10) return `${(ms / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function ago(timestamp, now) {
  const seconds = (now - new Date(timestamp)) / 1000;
  const [size, unit] =
    [
      [86400, "d"],
      [3600, "h"],
      [60, "m"],
    ].find(([size]) => seconds >= size) ?? [];
  return size ? `${Math.floor(seconds / size)}${unit} ago` : "just now";
}

export function localTime(timestamp, dateStyle = "medium") {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle, timeStyle: "medium" });
}
