function field(value: unknown): string {
  if (value == null) return "";
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  const text = typeof value === "string" ? value : JSON.stringify(value);
  // A spreadsheet would run text that starts like a formula.
  const inert = /^(\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export function toCsv(rows: unknown[][]): string {
  return rows.map((row) => `${row.map(field).join(",")}\r\n`).join("");
}
