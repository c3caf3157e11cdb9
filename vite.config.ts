import { defineConfig } from "vite";

/**
 * These come as hundreds of small files, and finding and linking those would take half of the daemon's start and a
 * quarter of its memory. Every other package is loaded from node_modules, most of them on first use.
 */
const BUNDLED = ["zod", "kysely", "hono", "@hono/node-server", "commander", /^@modelcontextprotocol\/(server|core)/];

export default defineConfig({
  logLevel: "warn",
  ssr: { noExternal: BUNDLED },
  build: {
    ssr: true,
    rolldownOptions: { input: ["src/cli/main.ts", "src/claude/heic-decoder.ts", "src/db/damage-worker.ts"] },
    target: "node24",
    // All of it lies as deep in the package as the sources that look for the package's root.
    outDir: "dist/cli",
    assetsDir: "",
    license: { fileName: "licenses.md" },
  },
});
