import type { Thread } from "../../../../src/core/message.ts";

/** A main thread is shown on its channel's own page, together with what others have posted there. */
export const linkToThread = ({ id, channel, isMain }: Thread) =>
  ({ to: "/chat/$channel", params: { channel }, search: { thread: isMain ? undefined : id } }) as const;

/** Until it is renamed, a main thread has only its channel's name. */
export const titleOf = ({ title, channel, isMain }: Thread) => (isMain && title === channel ? "Main thread" : title);
