import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

/** Puts a gzipped twin beside each script and style sheet, so that the daemon compresses nothing. */
const precompress: Plugin = {
  name: "precompress",
  generateBundle: {
    order: "post",
    handler(_options, bundle) {
      for (const [name, file] of Object.entries(bundle)) {
        if (!/\.(js|css)$/.test(name)) continue;
        const source = gzipSync(file.type === "chunk" ? file.code : file.source, { level: 9 });
        this.emitFile({ type: "asset", fileName: `${name}.gz`, source });
      }
    },
  },
};

export default defineConfig({
  base: "./",
  logLevel: "warn",
  plugins: [precompress],
  build: {
    outDir: "../dist/web",
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
    // Libraries mark modules with "use client", which means nothing without server rendering.
    rolldownOptions: { onLog: (level, log, pass) => log.code === "MODULE_LEVEL_DIRECTIVE" || pass(level, log) },
  },
});
