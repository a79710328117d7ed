import { UNKNOWN } from "../lib/format";
import { frameLabel, parseFrame } from "../lib/frames";
import { hostWindow } from "../state/host";
import "./FrameLink.css";

/** Asks the editor that embeds TensorBoard, whose origin is its own, to show a frame's source. */
export function openInEditor(name: string): void {
  const at = parseFrame(name);
  if (at) hostWindow().parent.postMessage({ filename: at.filename, line: at.line }, "*");
}

/** A Python frame, as results give it in `source`. A click opens it in an editor. */
export function FrameLink({ name }: { name: string | null }) {
  if (name === null) return <span class="muted">{UNKNOWN}</span>;
  if (!parseFrame(name)) {
    return (
      <span class="name" title={name}>
        {frameLabel(name)}
      </span>
    );
  }
  const open = (event: MouseEvent) => {
    event.stopPropagation();
    openInEditor(name);
  };
  return (
    <button type="button" class="name frame-link" title={name} onClick={open}>
      {frameLabel(name)}
    </button>
  );
}
