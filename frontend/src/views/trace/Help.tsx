import type { RefObject } from "preact";
import { KEY_HELP } from "./useKeys";

export function Help({ dialog }: { dialog: RefObject<HTMLDialogElement | null> }) {
  return (
    <dialog ref={dialog} class="dialog trace-help" aria-label="Keys">
      <form method="dialog">
        <h2>Keys</h2>
        <button type="submit" class="button">
          Close
        </button>
      </form>
      <dl>
        {KEY_HELP.map(([keys, action]) => (
          <div key={action}>
            <dt>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{action}</dd>
          </div>
        ))}
      </dl>
    </dialog>
  );
}
