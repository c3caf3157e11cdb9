import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import sharp from "sharp";
import type { Plugin, Rolldown } from "vite";

const PAPER = "#faf7f0";
/** The chat is the one page that opens offline from the first visit on. */
const CHAT = /pages\/chat\/index\.tsx$/;

/** A phone cuts an icon to its own shape, so the mark fills the square. */
function iconOf(size: number): Promise<Buffer> {
  const mark = readFileSync(new URL("src/shell/mark.svg", import.meta.url), "utf8").replace(/ rx="\d+"/, "");
  return sharp(Buffer.from(mark), { density: (72 * size) / 32 })
    .png()
    .toBuffer();
}

/** The files that the app needs to start and to show the chat. */
function shellFiles(bundle: Rolldown.OutputBundle): string[] {
  const chunks = Object.values(bundle).filter((file) => file.type === "chunk");
  const needed = new Set(
    chunks.filter(({ name, facadeModuleId }) => name === "app" || CHAT.test(facadeModuleId ?? "")),
  );
  for (const { imports } of needed) for (const chunk of chunks) if (imports.includes(chunk.fileName)) needed.add(chunk);
  const files = [...needed].flatMap(({ fileName, viteMetadata }) => [
    fileName,
    ...(viteMetadata?.importedCss ?? []),
    ...(viteMetadata?.importedAssets ?? []),
  ]);
  return [...new Set(files)].filter((name) => name in bundle);
}

/** Writes the manifest and its icons, and tells the service worker which files to keep. */
export const installable: Plugin = {
  name: "installable",
  generateBundle: {
    order: "post",
    async handler(_options, bundle) {
      const icons = await Array.fromAsync([192, 512], async (size) => {
        const src = this.getFileName(
          this.emitFile({ type: "asset", name: `icon-${size}.png`, source: await iconOf(size) }),
        );
        return { src, sizes: `${size}x${size}`, type: "image/png", purpose: "any maskable" };
      });
      const manifest = {
        ...{ name: "Tandem", scope: "./", start_url: "./chat", display: "standalone", icons },
        ...{ background_color: PAPER, theme_color: PAPER },
      };
      this.emitFile({ type: "asset", fileName: "manifest.json", source: JSON.stringify(manifest) });

      const worker = bundle["service-worker.js"];
      if (worker?.type !== "chunk") return this.error("The service worker was not built.");
      const build = { id: hash("sha256", Object.keys(bundle).join()).slice(0, 12), files: shellFiles(bundle) };
      worker.code = `const BUILD = ${JSON.stringify(build)};\n${worker.code}`;
    },
  },
};
