import { Lexer, Marked, type Token, Tokenizer, type TokenizerExtension } from "marked";
import cjkFriendly from "marked-cjk-friendly";

const MAX_CHARACTERS = 100_000;
const MAX_DEPTH = 40;
/** A paragraph of unclosed marks takes quadratic time: over ten seconds for 60 KB of `_a*`. */
const LONG_PARAGRAPH = 2000;
const WAIT_MS = 150;

export const WIKI_LINK = /!?\[\[[^[\]\n]{1,1000}\]\]/;
const STARTS_WIKI_LINK = new RegExp(`^${WIKI_LINK.source}`);

const wikiLinks: TokenizerExtension = {
  name: "wiki",
  level: "inline",
  tokenizer(rest) {
    const [raw] = STARTS_WIKI_LINK.exec(rest) ?? [];
    return raw ? { type: "wiki", raw } : undefined;
  },
};

/** Markdown's tokens, or nothing for a text so long or tangled that it would freeze the page. */
export function tokenize(text: string, { hasWikiLinks = false } = {}): Token[] | undefined {
  if (text.length > MAX_CHARACTERS) return undefined;
  const deadline = performance.now() + WAIT_MS;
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
  }

  class WatchedLexer extends Lexer {
    override inlineTokens = (...args: Parameters<Lexer["inlineTokens"]>) => nested(() => super.inlineTokens(...args));
  }

  // Plain CommonMark leaves the asterisks in `**注意：**明天`.
  const marked = new Marked().setOptions({ breaks: true, tokenizer: new WatchedTokenizer() }).use(cjkFriendly());
  if (hasWikiLinks) marked.use({ extensions: [wikiLinks] });
  try {
    return new WatchedLexer(marked.defaults).lex(text);
  } catch {
    return undefined;
  }
}
