/** The word with which an agent says that it has nothing to say. */
export const SILENCE = "NO_REPLY";

/** Models put a remark before the word or on the next line, set it in bold, or end it with a full stop. */
const ENDS_IN_SILENCE = /(^|[^\p{L}\p{N}_])_*NO\\?_REPLY[^\p{L}\p{N}]*$/u;
const BEGINS_WITH_SILENCE = /^[^\p{L}\p{N}]*NO\\?_REPLY[^\p{L}\p{N}\n]*\n/u;
/** The word in any emphasis, or as much of it as has been written. */
const SILENCE_SO_FAR = /[*_`]{0,3}NO\\?_REPLY[*_`.]*|(?<![\p{L}\p{N}])[*_`]{0,3}N(O\\?(_(R(E(PL?)?)?)?)?)?$/gu;

export function meansSilence(text: string): boolean {
  return ENDS_IN_SILENCE.test(text.slice(-200)) || BEGINS_WITH_SILENCE.test(text.slice(0, 200));
}

/** For showing a text that is still being written. */
export const withoutSilence = (text: string): string => text.replace(SILENCE_SO_FAR, "").trimEnd();
