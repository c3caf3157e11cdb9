const ENTITIES: Record<string, string> = { "&lt;": "<", "&gt;": ">", "&amp;": "&" };

/** A message's text as its writer typed it. `nameOf` gives the name of a member who is mentioned. */
export function typedText(text: string, nameOf: (id: string) => string = (id) => id): string {
  return text
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target: string, label?: string) => {
      if (target.startsWith("@")) return `@${nameOf(target.slice(1))}`;
      if (target.startsWith("#")) return `#${label || target.slice(1)}`;
      if (target.startsWith("!")) return label ?? `@${target.slice(1)}`;
      // Slack makes a link of whatever looks like an address.
      return !label
        ? target
        : target.replace(/^\w+:(\/\/)?/, "") === label || target === label
          ? label
          : `[${label}](${target})`;
    })
    .replace(/&(lt|gt|amp);/g, (entity) => ENTITIES[entity] ?? entity);
}

export const mentionsIn = (text: string): string[] => Array.from(text.matchAll(/<@(\w+)/g), ([, id = ""]) => id);

/**
 * Markdown that notifies nobody. Slack reads its own marks for mentions there, in angle brackets or as a link's
 * target. Other brackets are left alone, since it would show an entity in code as it is.
 */
export function withoutMentions(markdown: string): string {
  return markdown
    .replace(/<(?=[@#]|!(?!--|\[CDATA|doctype))/gi, "&lt;")
    .replace(/\](\(\s*)(?=[@!])/g, "]\u2060$1")
    .replace(/@(?=(channel|here|everyone)\b)/gi, "@\u2060");
}

/** For the field `text`, which notifications show and from which Slack takes a message's mentions. */
export const asPlain = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Slack keeps a message that begins with a slash for itself, so a command is typed there as `!stop`. */
export function commandMarks(commands: { name: string }[]) {
  const names = commands.map(({ name }) => name).join("|");
  return {
    toSlash: (text: string) => text.replace(new RegExp(`^!(?=(${names})(\\s|$))`, "i"), "/"),
    fromSlash: (markdown: string) => markdown.replace(new RegExp(`\`/(?=(${names})[\` ])`, "g"), "`!"),
  };
}
