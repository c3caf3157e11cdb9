import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A temporary folder that goes when its `using` block ends. */
export function scratchFolder(parent = tmpdir()) {
  const path = realpathSync(mkdtempSync(join(parent, "tandem-test-")));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }) };
}

/** Writes files by their paths in `folder`. What is neither text nor bytes is written as JSON. */
export function writeFiles(folder, files) {
  for (const [file, content] of Object.entries(files)) {
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), isRaw ? content : JSON.stringify(content));
  }
}
