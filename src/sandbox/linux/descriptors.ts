import { closeSync, openSync, readlinkSync } from "node:fs";
import { O_PATH } from "../../core/held-folder.ts";
import { refusal } from "../access.ts";
import { FD } from "../entry.ts";

/** Collects what bubblewrap is given by descriptor. `pin` and `feed` return the number that it will see. */
export interface Descriptors {
  /** Holds on to the very file at a real path, whatever a running agent does to that path meanwhile. */
  pin(path: string): string;
  feed(content: string | Buffer): string;
  /** What to pass on after the descriptors of `FD`. */
  extra: ("pipe" | number)[];
  /** What to write to each of those that is a pipe. */
  inputs: Map<number, string | Buffer>;
}

export function createDescriptors(opened: DisposableStack): Descriptors {
  const extra: Descriptors["extra"] = [];
  const inputs: Descriptors["inputs"] = new Map();
  return {
    extra,
    inputs,
    pin(path) {
      const fd = opened.adopt(openSync(path, O_PATH), closeSync);
      if (readlinkSync(`/proc/self/fd/${fd}`) !== path) {
        throw refusal(`${path} was replaced while the sandbox started. Check what is there now, then try again.`);
      }
      return String(FD.info + extra.push(fd));
    },
    feed(content) {
      const fd = FD.info + extra.push("pipe");
      inputs.set(fd, content);
      return String(fd);
    },
  };
}
