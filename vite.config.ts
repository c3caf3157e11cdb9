import { readdirSync, readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

/**
 * These come as hundreds of small files, and finding and linking those would take half of the daemon's start and a
 * quarter of its memory. Every other package is loaded from node_modules, most of them on first use.
 */
const BUNDLED = [
  "zod",
  "kysely",
  "hono",
  "@hono/node-server",
  "commander",
  "get-stream",
  "is-stream",
  "@sec-ant/readable-stream",
  /^@modelcontextprotocol\/(server|core)/,
];

/** The Perl and shell lie beside the built files as they lie beside src/sandbox/scripts.ts, which reads them. */
const copyScripts: Plugin = {
  name: "copy-scripts",
  generateBundle() {
    for (const name of readdirSync("src/sandbox/scripts"))
      this.emitFile({
        type: "asset",
        fileName: `scripts/${name}`,
        source: readFileSync(`src/sandbox/scripts/${name}`),
      });
  },
};

export default defineConfig({
  logLevel: "warn",
  plugins: [copyScripts],
  ssr: { noExternal: BUNDLED },
  build: {
    ssr: true,
    ssrEmitAssets: true,
    rolldownOptions: {
      input: [
        "src/cli/main.ts",
        "src/claude/heic-decoder.ts",
        "src/db/sqlite-worker.ts",
        "src/vault/markdown/markdown-worker.ts",
      ],
    },
    target: "node24",
    // All of it lies as deep in the package as the sources that look for the package's root.
    outDir: "dist/cli",
    assetsDir: "",
    license: { fileName: "licenses.md" },
  },
});
