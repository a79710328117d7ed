/** Saves text or a blob as a file, in the browser. */
export function download(filename: string, content: string | Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content]));
  link.download = filename.replace(/[^\p{L}\p{N}._-]+/gu, "_").replace(/^[._-]+/, "");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}
