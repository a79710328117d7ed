import { shortName } from "../lib/names";

/** A name from a profile on one line, shortened, with the full name on hover. */
export function Name({ name }: { name: string }) {
  return (
    <span class="name" title={name}>
      {shortName(name)}
    </span>
  );
}
