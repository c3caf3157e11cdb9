import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { say } from "../../bin/launcher/report.js";
import { runStep } from "../../bin/launcher/tied-process.js";
import { refresh } from "./refresh.js";

const CONFIG = "tsconfig.build.json";
/** Holds the fingerprint of what dist was built from. */
const RECORD = ".built-from";

/**
 * Compiles src into dist and bundles web into dist/web, unless dist was built from these very contents.
 * @param {string} root
 * @param {string} node
 */
export function ensureBuild(root, node) {
  const folder = join(root, "dist");
  const record = join(folder, RECORD);
  return refresh({
    folder,
    record: RECORD,
    isCurrent: () => existsSync(record) && readFileSync(record, "utf8") === fingerprint(root),
    async make(staging) {
      say("Building.");
      // Taken first, so that an edit made during the build causes another.
      const builtFrom = fingerprint(root);
      const output = join(staging, "dist");
      await runStep(node, ["node_modules/.bin/tsc", "--project", CONFIG, "--outDir", output], { cwd: root });
      const bundle = ["build", "web", "--configLoader=native", "--outDir", join(output, "web")];
      await runStep(node, ["node_modules/.bin/vite", ...bundle], {
        cwd: root,
        env: { ...process.env, NODE_ENV: "production" },
      });
      writeFileSync(join(output, RECORD), builtFrom);
      return output;
    },
  });
}

/** @param {string} root */
function fingerprint(root) {
  const sources = ["src", "web"]
    .flatMap((top) =>
      readdirSync(join(root, top), { recursive: true, encoding: "utf8" }).map((name) => join(top, name)),
    )
    .filter((name) => /\.(tsx?|json|css|html|svg)$/.test(name) && !name.endsWith(".test.ts"))
    .sort();
  const hash = createHash("sha256");
  for (const file of [CONFIG, "tsconfig.json", "package.json", "package-lock.json", ...sources]) {
    hash.update(`\0${file}\0`).update(readFileSync(join(root, file)));
  }
  return hash.digest("hex");
}
