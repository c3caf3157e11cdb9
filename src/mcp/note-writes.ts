import { CapError, type Caps, MB } from "../core/caps.ts";
import { HARMLESS_TOOLS, OUR_TOOLS, type Tool } from "../core/tools.ts";

/** Counts what one turn writes to notes. The returned function makes a vault's tool count, and end the turn at a cap. */
export function countNoteWrites(caps: () => Caps): (tool: Tool) => Tool {
  const used = { maxTurnNoteWrites: 0, maxTurnNoteMb: 0 };

  function add(input: unknown, sign: 1 | -1): void {
    const { notes } = Object(input);
    used.maxTurnNoteWrites += sign * (Array.isArray(notes) ? notes.length : 1);
    used.maxTurnNoteMb += (sign * Buffer.byteLength(JSON.stringify(input ?? {}))) / MB;
  }

  return (tool) => {
    if (HARMLESS_TOOLS.includes(`${OUR_TOOLS}__${tool.name}`)) return tool;
    return {
      ...tool,
      async call(input, signal) {
        // Counted first, so that many calls at once cannot all pass.
        add(input, 1);
        try {
          for (const cap of ["maxTurnNoteWrites", "maxTurnNoteMb"] as const)
            if (used[cap] > caps()[cap]) throw new CapError({ cap, limit: caps()[cap] });
          return await tool.call(input, signal);
        } catch (error) {
          add(input, -1);
          throw error;
        }
      },
    };
  };
}
