// A program of its own: it sends its parent the HEIC photo at PATH as a PNG of at most SIDE pixels a side.
import { readFile } from "node:fs/promises";
import decode from "heic-decode";
import sharp from "sharp";

/** A phone's panorama has 63 million. A file of a few kilobytes can claim billions. */
const MAX_PIXELS = 80e6;

/** The package's types leave out the size, which it knows before it decodes. */
type Photo = Awaited<ReturnType<typeof decode.all>>[number] & { width: number; height: number };

const [path = "", side] = process.argv.slice(2);
const [photo] = (await decode.all({ buffer: await readFile(path) })) as Photo[];
if (photo && photo.width * photo.height <= MAX_PIXELS) {
  const { data, width, height } = await photo.decode();
  const png = await sharp(data, { raw: { width, height, channels: 4 } })
    .resize(Number(side), Number(side), { fit: "inside", withoutEnlargement: true })
    .png({ compressionLevel: 0 })
    .toBuffer();
  process.send?.(png);
}
