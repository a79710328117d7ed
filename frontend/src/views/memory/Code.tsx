import { UNKNOWN } from "../../ui";

/** A frame without most of its directories, so that its file and function fit. */
function shortFrame(name: string): string {
  return name.replace(/^.*[/\\](?=[^/\\]+[/\\][^/\\]*\(\d+\): )/, "…/");
}

export function withoutDirectories(name: string): string {
  return name.replace(/^.*[/\\](?=[^/\\]*\(\d+\): )/, "");
}

export function Code({ name }: { name: string | null }) {
  if (name === null) return <span class="muted">{UNKNOWN}</span>;
  return (
    <span class="name" title={name}>
      {shortFrame(name)}
    </span>
  );
}
