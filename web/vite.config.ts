import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";
import { installable } from "./installable.ts";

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

/** In a build, the daemon sets the page's base. */
const devBase: Plugin = {
  name: "dev-base",
  apply: "serve",
  transformIndexHtml: (html) =>
    html.replace('<base href="./"', '<base href="/app/"').replaceAll('"./src/', '"/app/src/'),
};

export default defineConfig(({ command }) => ({
  base: command === "serve" ? "/app/" : "./",
  logLevel: "warn",
  plugins: [installable, precompress, devBase],
  // For `npm run dev`. Vite would otherwise serve the whole checkout, which holds that daemon's state.
  server: {
    host: "127.0.0.1",
    strictPort: true,
    fs: { allow: [".", "../src", "../node_modules"] },
    proxy: { "^(?!/app/)": { target: process.env.DAEMON_URL, ws: true } },
  },
  build: {
    outDir: "../dist/web",
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
    rolldownOptions: {
      input: {
        app: `${import.meta.dirname}/index.html`,
        "service-worker": `${import.meta.dirname}/worker/service-worker.ts`,
      },
      // A service worker serves what lies below its own address, which must not change.
      output: { entryFileNames: ({ name }) => (name === "service-worker" ? "[name].js" : "assets/[name]-[hash].js") },
      // Libraries mark modules with "use client", which means nothing without server rendering.
      onLog: (level, log, pass) => log.code === "MODULE_LEVEL_DIRECTIVE" || pass(level, log),
    },
  },
}));
