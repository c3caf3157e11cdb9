import { userTexts } from "../../src/demo/request.ts";
import { startScriptedModel } from "../../src/demo/scripted-model.ts";

export const API_KEY = "sk-ant-api03-made-up-for-the-tests";

/** A director that answers the next calls with these moves, one each. A function among them is called for its move. */
export const inTurn = (moves) => (call) => {
  const move = moves.shift();
  return typeof move === "function" ? move(call) : move;
};

/** The scripted model, with a record of its calls. Set `direct` to overrule the script, or to delay it. */
export async function startModel() {
  const model = {
    calls: [],
    direct: undefined,
    url: "",
    /** The calls whose latest user text is exactly this. */
    callsFor: (text) => model.calls.filter((call) => call.text === text),

    /** Keeps the calls for this text waiting until the returned function is called. */
    pause(text) {
      const { promise, resolve } = Promise.withResolvers();
      model.direct = (call) => (call.text === text ? promise : undefined);
      return () => resolve(undefined);
    },

    play(...moves) {
      model.direct = inTurn(moves);
    },

    [Symbol.asyncDispose]: () => server.close(),
  };
  const server = await startScriptedModel((seen) => {
    const texts = userTexts(seen.body);
    const last = seen.body.messages?.findLast((message) => message.role === "user")?.content;
    const afterTool = Array.isArray(last) && last.some((block) => block.type === "tool_result");
    const call = { ...seen, texts, text: texts.at(-1), afterTool, json: JSON.stringify(seen.body) };
    model.calls.push(call);
    return model.direct?.(call);
  });
  model.url = server.url;
  return model;
}
