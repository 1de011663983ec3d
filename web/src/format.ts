export function dollars(usd: number | null) {
  if (usd === null) return "unknown";
  const digits = usd > 0 && usd < 0.01 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function duration(seconds: number) {
  const whole = Math.max(Math.round(seconds), 0);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
}

export const number = (value: number) => value.toLocaleString("en");
export const count = (many: number, noun: string) =>
  `${number(many)} ${noun}${many === 1 ? "" : "s"}`;
export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const lastPart = (path: string) => path.slice(path.lastIndexOf("/") + 1);
/** A bare number reads badly in a sentence. */
export const taskName = (id: string, word = "Task") =>
  /^[\d.]+[a-z]?$/.test(id) ? `${word} ${id}` : id;
export const linesOf = (text: string) =>
  text
    .trim()
    .split(/\s*\n\s*/)
    .filter(Boolean);
export const MOD = /Mac/.test(navigator.platform) ? "⌘" : "Ctrl";
