import { answer, type Move, say } from "./moves.ts";
import { answersSinceUser, type ModelRequest, toolResults, userTexts } from "./request.ts";

const GREETING = /^(hello|hi|hey)[.!]*$/i;

const WELCOME =
  "Hello! This is Tandem's demo: the real Claude Code in a real sandbox, with a script in place of the model. Let me look at where I am.";

const LOOK_AROUND = {
  tool: "Bash",
  input: { command: 'echo "$(uname -s), in $PWD"', description: "Look around the sandbox" },
};

const NEXT = `What to try next:

- \`RUN ls /\` runs a command of yours in my sandbox.
- \`DRIP 200 100\` streams a slow answer. Send \`/stop\`, and what I had said stays.
- \`AGENT SLEEP 3000\` hands work to a subagent, and waits for it.
- \`/status\` shows what is running and what it has cost.

For real answers, start Tandem without \`--demo\` and run \`tandem login\`.`;

/** The demo's answer to a greeting. Undefined for any other text. */
export function tour(request: ModelRequest): Move | undefined {
  if (!GREETING.test(userTexts(request).at(-1) ?? "")) return undefined;
  if (answersSinceUser(request) === 0) return answer([{ text: WELCOME }, LOOK_AROUND]);
  const [, place] = /^result: (.*)/.exec(toolResults(request).join()) ?? [];
  const found = place ? `I am on ${place}. I see only the files that you grant me.` : "I was not allowed to look.";
  return say(`${found} This whole reply is also a note in your vault.\n\n${NEXT}`);
}
