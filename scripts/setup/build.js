import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { say } from "../../bin/launcher/report.js";
import { runStep } from "../../bin/launcher/tied-process.js";
import { refresh } from "./refresh.js";

/** The folders of dist, each with the folder of its sources and that of its Vite configuration. */
const PARTS = {
  cli: { title: "the daemon", sources: "src", project: "." },
  web: { title: "the web app", sources: "web", project: "web" },
};

/** Holds the fingerprint of what a part was built from. */
const RECORD = ".built-from";

/**
 * Builds the parts of dist, unless they were built from these very contents.
 * @param {string} root
 * @param {string} node
 * @param {(keyof typeof PARTS)[]} [parts]
 */
export async function ensureBuild(root, node, parts = ["cli", "web"]) {
  for (const part of parts) {
    const { title, sources, project } = PARTS[part];
    const folder = join(root, "dist", part);
    const record = join(folder, RECORD);
    await refresh({
      folder,
      record: RECORD,
      isCurrent: () => existsSync(record) && readFileSync(record, "utf8") === fingerprint(root, sources),
      async make(staging) {
        say(`Building ${title}.`);
        // Taken first, so that an edit made during the build causes another.
        const builtFrom = fingerprint(root, sources);
        const output = join(staging, part);
        await runStep(node, ["node_modules/.bin/vite", "build", project, "--configLoader=native", "--outDir", output], {
          cwd: root,
          env: { ...process.env, NODE_ENV: "production" },
        });
        writeFileSync(join(output, RECORD), builtFrom);
        return output;
      },
    });
  }
}

/** @param {string} name */
export const isSource = (name) => /\.(tsx?|json|css|html|svg|pl|sh)$/.test(name) && !name.endsWith(".test.ts");

/**
 * Writes dist/api/openapi.d.ts, which types the web app's calls, from what the built daemon says of its routes.
 * @param {string} root
 * @param {string} node
 */
export function writeApiTypes(root, node) {
  return runStep(node, ["test/support/api-types.ts"], { cwd: root });
}

/**
 * @param {string} root
 * @param {string} sources
 */
function fingerprint(root, sources) {
  const files = readdirSync(join(root, sources), { recursive: true, encoding: "utf8" })
    .filter(isSource)
    .map((name) => join(sources, name))
    .sort();
  const hash = createHash("sha256");
  for (const file of ["vite.config.ts", "tsconfig.json", "package.json", "package-lock.json", ...files]) {
    hash.update(`\0${file}\0`).update(readFileSync(join(root, file)));
  }
  return hash.digest("hex");
}
