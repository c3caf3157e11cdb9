import { randomUUID } from "node:crypto";
import { hasCode, messageOf } from "../core/errors.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { ConnectedViewer, Joinable, Viewing } from "../terminals/terminal.ts";

// The two ends of a viewer's link to a terminal that is on another node. After a gap on the bus a screen would be
// wrong, so the link is given up, and the viewer comes back to the scrollback.

/** The program is held back while this much of its output has not been confirmed. */
const WINDOW_BYTES = 256 * 1024;
const RECHECK_MS = 20;

const encode = (bytes: Uint8Array) => Buffer.from(bytes).toString("base64");

/** On the node that has the terminal. */
export function serveRemoteViewer(bus: Bus, viewerId: string, terminal: Joinable): void {
  const lent = new DisposableStack();
  let unconfirmed = 0;
  const drop = () => {
    lent.dispose();
    bus.publish("screen", viewerId, { dropped: true });
  };
  const tell: ConnectedViewer["tell"] = (news) => bus.publish("screen", viewerId, { news });
  const viewing = terminal.join({
    tell,
    drop,
    cutOff: drop,
    isBehind: () => unconfirmed > WINDOW_BYTES,
    show(bytes) {
      unconfirmed += bytes.length;
      bus.publish("screen", viewerId, { bytes: encode(bytes) });
    },
  });
  lent.defer(viewing.leave);
  lent.defer(bus.subscribe("gap", "", drop));
  lent.defer(
    bus.subscribe("keyboard", viewerId, (input) => {
      try {
        if ("keys" in input) viewing.type(Buffer.from(input.keys, "base64"));
        else if ("size" in input) viewing.resize(input.size);
        else if ("shown" in input) unconfirmed -= input.shown;
        else lent.dispose();
      } catch (error) {
        tell({ type: "error", error: messageOf(error) });
      }
    }),
  );
}

/** On the node that has the viewer. `join` asks the other to serve it. */
export function joinRemotely(bus: Bus, viewer: ConnectedViewer, join: (viewerId: string) => Promise<unknown>): Viewing {
  const viewerId = randomUUID();
  const taken = new DisposableStack();
  let shown = 0;
  let recheck: NodeJS.Timeout | undefined;

  function confirm(): void {
    clearTimeout(recheck);
    if (shown < WINDOW_BYTES / 4 || taken.disposed) return;
    if (viewer.isBehind()) {
      recheck = setTimeout(confirm, RECHECK_MS);
    } else {
      bus.publish("keyboard", viewerId, { shown });
      shown = 0;
    }
  }

  function show(bytes: Buffer): void {
    viewer.show(bytes);
    shown += bytes.length;
    confirm();
  }

  taken.defer(() => bus.publish("keyboard", viewerId, { left: true }));
  taken.defer(bus.subscribe("gap", "", viewer.drop));
  taken.defer(
    bus.subscribe("screen", viewerId, (output) => {
      if ("bytes" in output) show(Buffer.from(output.bytes, "base64"));
      else if ("news" in output) viewer.tell(output.news);
      else viewer.drop();
    }),
  );
  join(viewerId).catch((error) => (hasCode(error, "not_running") ? viewer.drop() : viewer.cutOff(messageOf(error))));

  return {
    type: (keys) => bus.publish("keyboard", viewerId, { keys: encode(keys) }),
    resize: (size) => bus.publish("keyboard", viewerId, { size }),
    leave: () => taken.dispose(),
  };
}
