import { z } from "zod";
import { jsonOrNothing } from "../core/parse.ts";

// The CLI resumes a compacted session from its last boundary entry, the summary after that, and the few earlier
// entries that the boundary names. It never shortens the file itself.

const BOUNDARY = '"subtype":"compact_boundary"';
const SUMMARY = '"isCompactSummary":true';

const Boundary = z.object({
  type: z.literal("system"),
  subtype: z.literal("compact_boundary"),
  isSidechain: z.literal(false).optional(),
  compactMetadata: z.object({
    preservedSegment: z.object({ headUuid: z.string() }).optional(),
    preservedMessages: z.object({ uuids: z.array(z.string()) }).optional(),
  }),
});

const lineStart = (lines: Buffer, at: number) => lines.lastIndexOf("\n", at) + 1;

/** Undefined unless these lines hold a compaction with its summary. `isWhole`: they also hold all that it keeps. */
export function findCompaction(lines: Buffer): { start: number; isWhole: boolean } | undefined {
  const found = lines.lastIndexOf(BOUNDARY);
  if (found < 0 || !lines.includes(SUMMARY, found)) return undefined;
  const start = lineStart(lines, found);
  const boundary = Boundary.safeParse(jsonOrNothing(lines.toString("utf8", start, lines.indexOf("\n", found)))).data;
  if (!boundary) return undefined;
  const { preservedSegment, preservedMessages } = boundary.compactMetadata;
  const kept = [preservedSegment?.headUuid ?? [], preservedMessages?.uuids ?? []].flat();
  const earlier = lines.subarray(0, start);
  const places = kept.map((uuid) => earlier.lastIndexOf(`"uuid":"${uuid}"`));
  const first = places.reduce((least, place) => (place < 0 ? least : Math.min(least, place)), found);
  return { start: lineStart(lines, first), isWhole: !places.includes(-1) };
}
