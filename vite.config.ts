import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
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
  "@opentelemetry/api",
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

/** The daemon's copy of itself holds what package.json lists, so a bundled package's own imports must be bundled too. */
const onlyDeclaredImports: Plugin = {
  name: "only-declared-imports",
  generateBundle(_, bundle) {
    const declared = Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies);
    const isKnown = (id: string) =>
      id in bundle || isBuiltin(id) || declared.some((name) => `${id}/`.startsWith(`${name}/`));
    const imports = Object.values(bundle).flatMap((file) =>
      file.type === "chunk" ? [...file.imports, ...file.dynamicImports] : [],
    );
    const unknown = imports.find((id) => !isKnown(id));
    if (unknown) this.error(`The build imports ${unknown}. Add it to "dependencies", or to BUNDLED in vite.config.ts.`);
  },
};

/** `charset` below cannot escape a character in a tagged template, and one such doubles what its whole file takes. */
const onlyAscii: Plugin = {
  name: "only-ascii",
  generateBundle(_, bundle) {
    for (const file of Object.values(bundle)) {
      const found = file.type === "chunk" && /\P{ASCII}.{0,60}/u.exec(file.code)?.[0];
      if (found) this.error(`${file.fileName} is not ASCII at "${found}". Write that character as an escape.`);
    }
  },
};

export default defineConfig({
  logLevel: "warn",
  plugins: [copyScripts, onlyDeclaredImports, onlyAscii],
  ssr: { noExternal: BUNDLED },
  build: {
    ssr: true,
    ssrEmitAssets: true,
    rolldownOptions: {
      // V8 keeps each file's text for good, at two bytes a character if any of them is beyond Latin-1.
      output: { charset: "ascii", comments: false },
      input: [
        "src/cli/main.ts",
        "src/cli/program.ts",
        "src/claude/heic-decoder.ts",
        "src/db/sqlite/sqlite-worker.ts",
        "src/transports/email/mail-worker.ts",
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
