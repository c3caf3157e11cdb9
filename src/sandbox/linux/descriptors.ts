import { closeSync, openSync, readlinkSync } from "node:fs";
import { O_PATH } from "../../core/held-folder.ts";
import { refusal } from "../access.ts";
import { FD } from "../entry.ts";

export type Descriptors = ReturnType<typeof createDescriptors>;

/** Collects what bubblewrap is given by descriptor. `pin` and `feed` return the number that it will see. */
export function createDescriptors(opened: DisposableStack) {
  /** What to pass on after the descriptors of `FD`. */
  const extra: ("pipe" | number)[] = [];
  /** What to write to each of those that is a pipe. */
  const inputs = new Map<number, string | Buffer>();
  return {
    extra,
    inputs,
    /** Holds on to the very file at a real path, whatever a running agent does to that path meanwhile. */
    pin(path: string): string {
      const fd = opened.adopt(openSync(path, O_PATH), closeSync);
      if (readlinkSync(`/proc/self/fd/${fd}`) !== path) {
        throw refusal(`${path} was replaced while the sandbox started. Check what is there now, then try again.`);
      }
      return String(FD.info + extra.push(fd));
    },
    feed(content: string | Buffer): string {
      const fd = FD.info + extra.push("pipe");
      inputs.set(fd, content);
      return String(fd);
    },
  };
}
