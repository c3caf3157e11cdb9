import { Lexer, type Token, Tokenizer } from "marked";

const MAX_CHARACTERS = 100_000;
const MAX_DEPTH = 40;
/** A paragraph of unclosed marks takes quadratic time: over ten seconds for 60 KB of `_a*`. */
const LONG_PARAGRAPH = 2000;
const PATIENCE_MS = 150;

/** Markdown's tokens, or nothing for a text so long or tangled that it would freeze the page. */
export function tokenize(text: string): Token[] | undefined {
  if (text.length > MAX_CHARACTERS) return undefined;
  const deadline = performance.now() + PATIENCE_MS;
  let depth = 0;

  function nested<Result>(lex: () => Result): Result {
    if (++depth > MAX_DEPTH) throw new RangeError("too deep");
    const result = lex();
    depth--;
    return result;
  }

  class WatchedTokenizer extends Tokenizer {
    /** The lexer tries this rule first at each step through a paragraph. */
    override escape(rest: string) {
      if (rest.length > LONG_PARAGRAPH && performance.now() > deadline) throw new RangeError("too slow");
      return super.escape(rest);
    }
    override blockquote = (rest: string) => nested(() => super.blockquote(rest));
    override list = (rest: string) => nested(() => super.list(rest));
    override emStrong = (...args: Parameters<Tokenizer["emStrong"]>) => nested(() => super.emStrong(...args));
  }

  try {
    return Lexer.lex(text, { gfm: true, breaks: true, tokenizer: new WatchedTokenizer() });
  } catch {
    return undefined;
  }
}
