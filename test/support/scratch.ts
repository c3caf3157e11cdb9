import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A temporary folder that goes when its `using` block ends. */
export function scratchFolder(parent = tmpdir()) {
  const path = realpathSync(mkdtempSync(join(parent, "tandem-test-")));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }) };
}
