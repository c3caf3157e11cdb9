import type { z } from "zod";
import { parse } from "../core/parse.ts";
import type { Tool } from "../core/tools.ts";

interface Definition<Input extends z.ZodObject> extends Omit<Tool, "call"> {
  input: Input;
  run(input: z.output<Input>, signal?: AbortSignal): Promise<unknown>;
}

/** Makes a tool whose `run` gets checked input. Wrong input is answered with the field's name. */
export function tool<Input extends z.ZodObject>({ run, ...description }: Definition<Input>): Tool {
  return {
    ...description,
    call: async (input, signal) => run(parse(description.input, input ?? {}, "The input"), signal),
  };
}
